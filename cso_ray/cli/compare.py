"""The command that runs the paper's experiments."""

from typing import Annotated, Any

from cyclopts import Parameter

from cso_ray.cli.display import complain, progress, say
from cso_ray.cli.flags import GROUPS, MAIN, Output, with_flags
from cso_ray.settings.compare import CompareSettings

Inputs = Annotated[str, Parameter(name="INPUT", help="Your own pictures or tables, instead of drawn sheets.")]
Setup = Annotated[
    str | None,
    Parameter(
        group=GROUPS[MAIN], metavar="FILE", help="Options as YAML, like configs/compare.yaml. Flags override it."
    ),
]


@with_flags(CompareSettings)
def compare(*inputs: Inputs, output: Output = None, setup: Setup = None, **options: Any) -> int:
    # Imported here, so that help needs no numpy.
    from cso_ray.comparison.cases import find_sources
    from cso_ray.comparison.outputs import outputs, table_lines
    from cso_ray.comparison.run import read_setup, run_comparison
    from cso_ray.io.destination import destination
    from cso_ray.io.discovery import Found
    from cso_ray.io.publish import publish
    from cso_ray.tasks.job import Job, find_side_inputs

    settings = CompareSettings.checked(**(read_setup(setup) if setup else {}) | options)
    sources = find_sources(inputs, settings) if inputs else Found()
    files = Job("objects", sources, settings, find_side_inputs(settings)).locations()
    with destination(output, "compare", files) as folder, progress() as show:
        comparison = run_comparison(inputs, settings, show)
        show("Writing the result", None)
        kept = publish(folder, outputs(comparison))
    for line in [*table_lines(comparison), *sources.notes, *kept]:
        say(line)
    for failure in comparison.failures:
        complain(f"Skipped: {failure.reason}")
    say(f"Open {folder.rstrip('/')}/report.html")
    return 1 if comparison.failures else 0
