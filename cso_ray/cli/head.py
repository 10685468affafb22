"""What `submit` runs on a cluster's head. Users do not call it."""

import sys

from cso_ray.batch.remote import head
from cso_ray.cli.batch import batch_progress, show_nodes
from cso_ray.cli.display import complain
from cso_ray.cli.main import BAD_INPUT, TERMINATED, end_cleanly_on_sigterm
from cso_ray.errors import InputError


def main(step: str, *arguments: str) -> int:
    end_cleanly_on_sigterm()
    try:
        if step == "stage":
            head.stage(*arguments)
        elif step == "print":
            head.print_outbox(*arguments)
        elif step == "clear":
            head.clear(*arguments)
        else:
            with batch_progress() as progress:
                result = head.work(progress)
            show_nodes(result)
            return int(bool(result.failures))
    except (InputError, OSError) as error:
        complain(str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        return TERMINATED
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
