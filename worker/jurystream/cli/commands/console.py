import asyncio
import getpass
import sys
from argparse import Namespace

from jurystream import logs
from jurystream.console.accounts import AccountError, Accounts
from jurystream.console.database import Database
from jurystream.console.export import Export
from jurystream.console.server import serve
from jurystream.errors import JurystreamError
from jurystream.excerpts import printable
from jurystream.servers.stack import Stack
from jurystream.settings import Settings


def run(args: Namespace, settings: Settings) -> None:
    if args.task.endswith("-user") != (args.name is not None):
        raise JurystreamError("add-user and remove-user take a name, and nothing else does")
    logs.configure(settings.log_level)
    with Database(settings) as database:
        if args.task == "add-user":
            Accounts(database).add(args.name, _password())
        elif args.task == "remove-user":
            Accounts(database).remove(args.name)
        elif args.task == "users":
            sys.stdout.writelines(f"{printable(name)}\n" for name in Accounts(database).names())
        elif args.task == "export":
            sys.stdout.writelines(export := Export(database))
            left_out = f", and left out {export.erased} whose text is erased" * bool(export.erased)
            print(f"Exported {export.written} decisions{left_out}", file=sys.stderr)
        else:
            with Stack(settings) as stack:
                stack.need_kafka(lasting=True)
                stack.find_triton()
                asyncio.run(serve(database, stack.settings, stack.check))


def _password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    if (password := getpass.getpass()) != getpass.getpass("Once more: "):
        raise AccountError("the two passwords differ")
    return password
