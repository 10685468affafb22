from batch_fixtures import all_sheets, batch, machine, needs, sheets  # noqa: F401
