"""The progress bar of `verbose=True`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str, total: int, shown: bool) -> Iterator[Callable[[float], None]]:
    """Give a function to call with the loss after each iteration."""
    if not shown:
        yield lambda loss: None
        return
    from rich import progress  # slow to import, and most fits do without it

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress("{task.description}", *columns, "{task.fields[loss]}") as bar:
        task = bar.add_task(title, total=total, loss="")
        yield lambda loss: bar.update(task, advance=1, loss=f"loss {loss:.6g}")
        bar.update(task, total=bar.tasks[0].completed)  # having converged early is being done
