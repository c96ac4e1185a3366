"""The PYTHONSTARTUP script of each page's kernel: output filters and a figure formatter."""

# This script runs in the page's global namespace, so other imports and constants are local.
from typing import Any


def _suppress_progress_output() -> None:
    """Discard progress messages, which appear only on slow machines and would fail the build."""
    import logging
    import sys

    original_write = sys.stderr.write

    def write_unless_progress(text: str) -> int:
        return len(text) if text.startswith("\r") else original_write(text)

    sys.stderr.write = write_unless_progress  # type: ignore[method-assign]
    font_logger = logging.getLogger("matplotlib.font_manager")
    font_logger.addFilter(lambda record: "building the font cache" not in record.getMessage())


def _register_figure_formatter() -> None:
    """Add wide and narrow SVG variants to the output metadata of every Matplotlib figure."""
    import io
    import re

    from IPython import get_ipython

    # The layout of the narrow variant. The height ratios are relative to the original height.
    narrow_width_inches = 4
    single_panel_height_ratio = 0.85
    stacked_panel_height_ratio = 0.72
    legend_row_height_inches = 0.2
    max_two_column_label_length = 18

    def truncate_coordinates(path_command: re.Match[str]) -> str:
        """Keep two decimals: 0.01 pt is sufficient precision, and makes the file smaller."""
        return re.sub(r"(\.\d\d)\d+", r"\1", path_command[0])

    def render_svg(figure: Any) -> str:
        from matplotlib import rc_context

        buffer = io.StringIO()
        with rc_context({"svg.hashsalt": "book"}):  # makes the element ids deterministic
            figure.savefig(buffer, format="svg", metadata={"Date": None})
        return re.sub(r"(?m)^[LQC] .*", truncate_coordinates, buffer.getvalue())

    def render_narrow_svg(figure: Any) -> str:
        """Render the panels in one phone-width column, then restore the original layout."""
        original_size = figure.get_size_inches().copy()
        original_legends = list(figure.legends)
        original_specs = {
            axes: axes.get_subplotspec() for axes in figure.axes if axes.get_subplotspec()
        }
        panel_count = len(original_specs)

        grid_spec = figure.add_gridspec(max(panel_count, 1), 1)
        for axes, row_spec in zip(original_specs, grid_spec, strict=False):
            axes.set_subplotspec(row_spec)
        figure.legends.clear()
        if panel_count < 2:
            height_ratio = single_panel_height_ratio
        else:
            height_ratio = stacked_panel_height_ratio * panel_count
        height = original_size[1] * height_ratio
        for legend in original_legends:
            labels = [text.get_text() for text in legend.get_texts()]
            max_label_length = max(map(len, labels), default=0)
            column_count = 2 if max_label_length <= max_two_column_label_length else 1
            figure.legend(
                legend.legend_handles, labels, loc="outside upper center", ncols=column_count
            )
            height += legend_row_height_inches * len(labels) / column_count
        figure.set_size_inches(narrow_width_inches, height)
        svg = render_svg(figure)

        figure.legends[:] = original_legends
        figure.set_size_inches(original_size)
        for axes, spec in original_specs.items():
            axes.set_subplotspec(spec)
        return svg

    def format_figure(figure: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the (data, metadata) pair of a MIME bundle, with the variants in the metadata."""
        # Imported in the kernel, which has already loaded SciPy, so that Sphinx need not load it.
        from ecolik.draw import ON_DARK

        narrow_svg = render_narrow_svg(figure)
        wide_svg = render_svg(figure)
        figure.set_layout_engine("none")  # the PNG, which is rendered next, reuses this layout
        variants = {"narrow_svg": narrow_svg, "wide_svg": wide_svg, "dark_colors": ON_DARK}
        return {}, {"svg_variants": variants}

    shell: Any = get_ipython()
    shell.config.InlineBackend.print_figure_kwargs = {"bbox_inches": None}
    formatter = shell.display_formatter.mimebundle_formatter
    formatter.for_type_by_name("matplotlib.figure", "Figure", format_figure)


def _reduce_overhead() -> None:
    """Disable pyplot's automatic redraws, and make garbage collection less frequent."""
    import gc
    import sys

    from IPython import get_ipython

    def clear_stale_flags() -> None:
        """Prevent pyplot from redrawing each figure after a cell, since there is no GUI window."""
        if pylab_helpers := sys.modules.get("matplotlib._pylab_helpers"):
            for manager in pylab_helpers.Gcf.get_all_fig_managers():
                manager.canvas.figure.stale = False

    shell: Any = get_ipython()
    shell.events.register("post_execute", clear_stale_flags)
    gc.set_threshold(100_000)  # importing SciPy allocates many long-lived objects


_suppress_progress_output()
_reduce_overhead()
_register_figure_formatter()
