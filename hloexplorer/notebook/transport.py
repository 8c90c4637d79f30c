"""The buttons and the slider that move through a trace."""

from collections.abc import Callable

import ipywidgets as widgets

_PLAY_INTERVAL_MS = 1400


class Transport(widgets.HBox):  # type: ignore[misc]
    def __init__(self, move_to: Callable[[int], None], next_pass_step: Callable[[], int]) -> None:
        self.slider = slider = widgets.IntSlider(max=0, readout=False, layout={"flex": "1 1 120px"})
        self._play = widgets.Play(interval=_PLAY_INTERVAL_MS, show_repeat=False, tooltip="Play")
        widgets.jslink((self._play, "value"), (slider, "value"))
        slider.observe(lambda change: move_to(change["new"]), "value")

        def button(label: str, icon: str, key: str, target: Callable[[], int]) -> widgets.Button:
            made = widgets.Button(description=label, icon=icon, tooltip=f"{label} ({key})")
            made.layout.width = "auto"
            made.on_click(lambda _: move_to(target()))
            return made

        self._backwards = [
            button("First", "fast-backward", "Home", lambda: 0),
            button("Back", "step-backward", "←", lambda: slider.value - 1),
        ]
        self._forwards = [
            button("Next", "step-forward", "→", lambda: slider.value + 1),
            button("Next pass", "forward", "Shift+→", next_pass_step),
            button("Last", "fast-forward", "End", lambda: slider.max),
        ]
        super().__init__([*self._backwards, self._play, *self._forwards, slider])
        self.add_class("hx-transport")

    def show(self, step: int, total: int) -> None:
        # Lowering the maximum under the old value would clip it, which counts as a move.
        self._play.max = self.slider.max = max(total, self.slider.max)
        self.slider.value = step
        self._play.max = self.slider.max = total
        self._play.disabled = self.slider.disabled = not total
        for buttons, is_at_end in ((self._backwards, step == 0), (self._forwards, step == total)):
            for button in buttons:
                # Dimmed, not disabled: that would lose the focus, and the keys with it.
                (button.add_class if is_at_end else button.remove_class)("hx-at-end")
