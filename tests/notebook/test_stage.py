import sys
from concurrent.futures import ThreadPoolExecutor

from support import gallery

import hloexplorer as hx
from hloexplorer.render.view import View


def test_requests_that_arrive_while_a_cell_steps_do_not_disturb_it():
    explorer = hx.explore(gallery("attention"))
    stage = explorer._stage
    expected = [View(explorer.trace).at(step).frame() for step in range(5)]

    def browse():
        for _ in range(15):
            stage._handle_custom_msg({"type": "save", "suffix": ".dot", "steps": 1, "id": ""}, [])
            stage._handle_custom_msg({"type": "save", "suffix": ".dot", "steps": 4, "id": ""}, [])

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor() as pool:
            browsing = pool.submit(browse)
            for explorer.step in (1, 2, 3, 4, 0):
                assert stage.frame == expected[explorer.step]
            browsing.result()
    finally:
        sys.setswitchinterval(interval)
