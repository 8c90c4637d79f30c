"""triton-softmax-rewriter: turns each normalisation diamond into one Triton fusion."""

from hloexplorer.errors import HloError
from hloexplorer.passes.devices import DEVICE_OPTIONS, chosen_device
from hloexplorer.passes.softmax.diamond import find_diamonds
from hloexplorer.passes.softmax.fusion import fuse_diamond
from hloexplorer.rewrite.driver import Driver
from hloexplorer.rewrite.pipeline import Option, Pass


def _run(driver: Driver) -> None:
    device = chosen_device(driver.options)
    if device.is_cuda_before(8):
        raise HloError(
            "triton-softmax-rewriter needs compute capability 8.0 (Ampere) or later, "
            f"not {device.compute_capability}."
        )
    computations = (c for c in driver.computations() if not c.is_called_by("custom-call"))
    # Last first, because one diamond's root may be the next one's producer.
    for diamond in reversed(find_diamonds(computations, device)):
        driver.try_rule(fuse_diamond, diamond.root)


SOFTMAX_REWRITER = Pass(
    "triton-softmax-rewriter",
    "Turns each reduce-and-broadcast diamond into one Triton kernel.",
    (fuse_diamond,),
    (
        *DEVICE_OPTIONS,
        Option("only_fuse_if_profitable", False, "Fuse only where the estimate says it pays."),
    ),
    run=_run,
    xla_names=("triton-softmax-rewriter",),
)
