"""The simplifier's options, under XLA's names and with XLA's defaults."""

from hloexplorer.rewrite.pipeline import Option

OPTIONS = tuple(
    Option(name, default, meaning)
    for name, (default, meaning) in {
        "is_layout_sensitive": (False, "Layouts are assigned, and rewrites must keep them."),
        "enable_fast_math": (False, "Assume that no float is NaN or infinite."),
        "enable_floats_are_real": (False, "Treat floats as real numbers, whatever the rounding."),
        "minmax_propagate_nan": (True, "maximum and minimum give NaN if an operand is NaN."),
        "enable_sink_broadcast": (True, "Do elementwise work before a broadcast, not after."),
        "enable_broadcast_degenerate_dimension": (True, "Drop size-1 axes before a broadcast."),
        "use_convert_constant_folding": (False, "Convert constants at compile time."),
        "enable_remove_no_op_reduce_precision": (
            False,
            "Remove reduce-precision that keeps all bits.",
        ),
        "enable_negative_padding_replacement": (True, "Turn negative padding into a slice."),
        "disable_dynamic_slice_to_slice_conversion": (
            False,
            "Keep dynamic slices at known starts.",
        ),
        "very_small_gather_size": (4, "Gather from a table up to this size with selects."),
        "enable_reduce_of_reshape": (True, "Move reduces above reshapes."),
        "unconditionally_simplify_reduce_of_transpose_or_reshape": (
            False,
            "Move a reduce up even if the transpose or reshape has other users.",
        ),
        "enable_unconditional_reduce_of_concat_replacement": (
            True,
            "Reduce the parts of a concatenate apart even if their shapes differ.",
        ),
        "enable_window_reduce_to_reduce_replacement": (
            True,
            "Turn whole-axis windows into reduces.",
        ),
        "enable_dot_strength_reduction": (True, "Turn a dot with a vector into multiply and sum."),
        "enable_dot_to_multiply_rewrite": (True, "Turn an outer product into a multiply."),
        "supports_non_canonical_dots": (True, "Dots may have any batch and contracting axes."),
        "enable_move_dot_param_to_rhs": (False, "Put a dot's parameter on its right."),
        "use_associative_reordering": (False, "Regroup dots where that saves work."),
        "associative_reordering_threshold": (2.0, "How many times cheaper the regrouping must be."),
        "raise_slice_and_reduce_through_dot": (
            False,
            "Slice and sum a dot's operands, not its result.",
        ),
        "raise_slice_and_reduce_through_dot_threshold": (
            2.0,
            "How many times cheaper that must be.",
        ),
        "enable_conv_simplification": (True, "Turn a 1×1 convolution into a dot."),
        "enable_conv_operand_swap": (True, "Let the smaller operand of a convolution slide."),
        "enable_conv_add_multiply_reorder": (False, "Move a scale into a constant kernel."),
        "enable_scalar_multiply_reduction": (
            False,
            "Gather constant factors around a convolution.",
        ),
        "cudnn_batchnorm_forward_training_metadata": (
            "",
            "The custom call whose third result is known to be positive.",
        ),
    }.items()
)

GPU_PIPELINE_OPTIONS = {
    "enable_conv_add_multiply_reorder": True,
    "enable_unconditional_reduce_of_concat_replacement": False,
    "supports_non_canonical_dots": False,
    "unconditionally_simplify_reduce_of_transpose_or_reshape": True,
}
