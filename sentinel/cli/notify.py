"""`sentinel notify --test`: prove that notifications arrive."""

from pathlib import Path

import click

from sentinel.cli._service import config_argument, notify_options, one_line_errors


@click.command()
@config_argument
@click.option("--test", is_flag=True, help="Send each service a test message.")
@notify_options
def command(config: Path | None, test: bool, notify: tuple[str, ...], notify_file: str | None) -> None:
    """List the services that get notifications, or test them.

    It takes the CONFIG, flags and environment variables of `run`, and needs no daemon. The exit status is 1
    if any service fails.

    \b
    sentinel notify --test --notify-file urls.txt
    """
    from concurrent.futures import ThreadPoolExecutor

    from sentinel.config.mistakes import SettingsError
    from sentinel.notify.services import services_of
    from sentinel.notify.wording import Notification, page_address
    from sentinel.runtime.settings import load_settings

    with one_line_errors():
        settings = load_settings(config, {"notify.urls": notify, "notify.urls_file": notify_file})
        if not (services := services_of(settings.notify)):
            raise SettingsError("no service is set: give --notify URL, --notify-file FILE or a CONFIG")
    if not test:
        for service in services:
            click.echo(f"{service.name}: set. Add --test to send it a message")
        return
    page = page_address(settings)
    body = f"Notifications work. They will link to the status page, which should open here:\n{page}"
    with ThreadPoolExecutor(len(services)) as pool:
        outcomes = list(pool.map(lambda each: each.send(Notification("Sentinel: a test", body)), services))
    for service, (sent, problem) in zip(services, outcomes, strict=True):
        failure = "failed for some recipients" if sent else "failed"
        click.echo(f"{service.name}: {failure}: {problem}" if problem else f"{service.name}: sent")
    if any(each.problem for each in outcomes):
        raise SystemExit(1)
