"""`lesionlab doctor`."""

import typer


def doctor() -> None:
    """Show versions, the device and where files live, and test that everything works."""
    from lesionlab.core.doctor.facts import facts
    from lesionlab.core.doctor.self_test import self_test

    for name, value in facts():
        print(f"{name}: {value}", flush=True)
    print("\nSelf-test", flush=True)
    failures = 0
    for name, passed, remark in self_test():
        failures += not passed
        print(f"{'ok' if passed else 'FAILED'}: {name} ({remark})", flush=True)
    raise typer.Exit(1 if failures else 0)
