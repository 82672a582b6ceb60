"""The commands' arguments and help."""

import argparse
import json
import os
import re
from collections.abc import Callable, Sequence
from typing import NoReturn

from .._core import VERSION
from .._formats.roles import CONVENTIONS
from ..corpus._messages import visible
from ..corpus._read.inputs import FORMATS
from ..corpus._shards.formats import WRITERS
from ..corpus._shards.shard import DEFAULT_SHARD_SIZE
from . import _commands

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}
_OTHER_FORMATS = (".gguf", ".model", ".spm", ".tiktoken")
# The other arguments of `load`.
_NO_SETTINGS = ("source", "revision", "strict", "subfolder", "token", "pattern", "special_tokens", "file")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(visible(message))


def _at_least(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", text) or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} up, not {text!r}")
        return int(text)

    return convert


def _size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?([kmg]i?|)b?", text.lower())
    if not match or (size := round(float(match[1]) * _UNITS[match[2]])) < 1:
        raise argparse.ArgumentTypeError(f"expected a size such as 500MB or 2GiB, not {text!r}")
    return size


def _text(text: str) -> str:
    if re.search("[\ud800-\udfff]", text):
        raise argparse.ArgumentTypeError("it is not UTF-8")
    return text


def _add_files(parser: argparse.ArgumentParser, nargs: str, flag: str | None = None) -> None:
    what = "a file, a folder, a glob, a URL, or - for stdin"
    if flag:
        parser.add_argument(
            flag, dest="files", metavar="FILE", nargs=nargs, action="extend", required=True, help=what
        )
    else:
        parser.add_argument("files", metavar="FILE", nargs=nargs, help=what)
    add = parser.add_argument_group("reading").add_argument
    add("--input-format", choices=FORMATS, help="text is one document a file (default: by extension)")
    field = "the JSON field or the column (default: text); of several, a file uses the first that it has"
    add("--field", type=_text, action="append", help=field)
    add("--encoding", type=_text, metavar="CODEC", help="such as cp1252 or utf-16 (default: UTF-8)")
    add("--keep-case", action="store_true", help="do not upper-case FASTA or FASTQ")
    add("--skip-bad", action="store_true", help="count and list bad records instead of stopping")
    add("--threads", type=_at_least(1), metavar="N", help="default: every core that may be used")


def _add_encoding(parser: argparse.ArgumentParser, keeps_text: str = "for conversations") -> None:
    """A flag that is not given is None."""
    group = parser.add_argument_group("encoding")
    add, one_of = group.add_argument, group.add_mutually_exclusive_group().add_argument
    leave = "leave out the tokens that the template adds"
    add("--no-special-tokens", dest="add_special_tokens", action="store_const", const=False, help=leave)
    keep = "keep text that spells a special token as text" + (keeps_text and f" (default {keeps_text})")
    one_of("--split-special-tokens", action="store_const", const=True, help=keep)
    match = "let such text become the token"
    one_of(
        "--match-special-tokens", dest="split_special_tokens", action="store_const", const=False, help=match
    )
    add("--seed", type=_at_least(0), metavar="N", help="for BPE dropout")


def _add_chat(parser: argparse.ArgumentParser, has_labels: bool) -> None:
    add = parser.add_argument_group("conversations, as with --field messages").add_argument
    add("--chat-template", metavar="FILE", help="a Jinja file, or the name of one of TOK's templates")
    if has_labels:
        add("--train-on", choices=["assistant", "last", "all"], help="what gets labels (default: assistant)")


def _token_with_id(text: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"(?s)(.+)=([0-9]{1,10})", _text(text))):
        raise argparse.ArgumentTypeError(
            f"expected a token and its id, such as '<|end|>=50000', not {text!r}"
        )
    return match[1], int(match[2])


def _setting(text: str) -> tuple[str, object]:
    if not (match := re.fullmatch(r"(?s)(\w+)=(.*)", _text(text))) or match[1] in _NO_SETTINGS:
        raise argparse.ArgumentTypeError(
            f"expected a setting and its value, such as add_prefix_space=true, not {text!r}"
        )
    try:
        value = json.loads({"True": "true", "False": "false", "None": "null"}.get(match[2], match[2]))
    except (ValueError, RecursionError):
        value = match[2]
    # A token may be spelled like a number.
    return match[1], match[2] if match[1] in CONVENTIONS else value


def _add_saving(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("saving").add_argument
    add("--overwrite", action="store_true", help="replace another model's tokenizer")
    add("--approximate", action="store_true", help="save even if what reads the result can get other ids")


def _add_loading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("loading").add_argument
    add("--subfolder", metavar="DIR", help="where in the Hub model or the folder the tokenizer is")
    add("--file", metavar="NAME", help="which of its files to load, such as one GGUF of several")
    setting = "a setting of tokenizer_config.json, such as add_prefix_space=true; once for each"
    add("--set", dest="settings", action="append", type=_setting, metavar="NAME=VALUE", help=setting)
    add("--pattern", type=_text, metavar="REGEX", help="what splits text, for ranks that are not well known")
    special = "a special token of such ranks; once for each"
    add("--special-id", action="append", type=_token_with_id, metavar="TOKEN=ID", help=special)


def _add_json(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--json", action="store_true", help=f"print {what} as JSON")


def _encode(parser: argparse.ArgumentParser) -> None:
    _add_files(parser, "*")
    parser.add_argument("--text", type=_text, help="encode this text instead of files")
    _add_json(parser, "objects with input_ids, and a conversation's labels,")
    _add_encoding(parser)
    _add_chat(parser, has_labels=True)


def _decode(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", metavar="FILE", nargs="*", help="one JSON array of ids a line (default: stdin)")
    add("--keep-special-tokens", action="store_true", help="write special tokens too")
    add("--json", action="store_true", help="write JSON Lines, which keeps each document on one line")


def _count(parser: argparse.ArgumentParser) -> None:
    _add_files(parser, "*")
    parser.add_argument("--text", type=_text, help="count this text instead of files")
    _add_json(parser, "the counts")
    _add_encoding(parser)
    _add_chat(parser, has_labels=False)


def _show(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", type=_text, help="the text to show")
    _add_json(parser, "the tokens")
    _add_encoding(parser, keeps_text="")


def _inspect(parser: argparse.ArgumentParser) -> None:
    _add_files(parser, "*")
    add = parser.add_argument
    add("--html", metavar="OUT", help="also write the report as one self-contained page")
    _add_json(parser, "the report")
    over = "count the documents over N tokens (default: the file's truncation, else 512)"
    add("--max-length", type=_at_least(0), metavar="N", help=over)
    _add_encoding(parser)
    _add_chat(parser, has_labels=False)


def _repair(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="the file to write")
    _add_json(parser, "the repairs")
    _add_saving(parser)


def _convert(parser: argparse.ArgumentParser) -> None:
    what = "the file to write; a folder, or a path that ends in /, loads exactly, with roles and templates"
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help=what)
    _add_json(parser, "where the result can give other ids")
    _add_saving(parser)


def _shard(parser: argparse.ArgumentParser) -> None:
    _add_files(parser, "+")
    add = parser.add_argument
    add("-o", "--output", metavar="DIR", required=True, help="the folder to write or resume")
    add("--format", required=True, choices=list(WRITERS), help="the layout of the shards")
    add("--eos", action="store_true", help="end each document with the end token, unless the template does")
    add("--eos-token", type=_text, metavar="TOKEN", help="the end token to use; implies --eos")
    size = f"input for each shard (default: {DEFAULT_SHARD_SIZE // 10**6}MB)"
    add("--shard-size", type=_size, default=DEFAULT_SHARD_SIZE, metavar="SIZE", help=size)
    name = "what nanotron is to load, for --format datatrove (default: TOK's folder or Hub name)"
    add("--tokenizer-name", type=_text, metavar="NAME", help=name)
    add("--id-field", type=_text, metavar="NAME", help="keep this field as each document's id")
    _add_json(parser, "the manifest")
    _add_encoding(parser, keeps_text="here")
    _add_chat(parser, has_labels=True)
    add = parser.add_argument_group("clusters").add_argument
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address, tcp://HOST:PORT")
    add("--rank", type=_at_least(0), metavar="R", help="do only share R, counted from 0")
    add("--world-size", type=_at_least(1), metavar="N", help="the number of shares")


def _compare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("others", metavar="TOK", nargs="+", help="those to compare it with")
    _add_files(parser, "+", "--on")
    _add_encoding(parser, keeps_text="")
    add("--html", metavar="OUT", help="also write one self-contained page, with plots")
    _add_json(parser, "the comparison")


def _train(parser: argparse.ArgumentParser) -> None:
    from .._train.presets import PRESETS

    _add_files(parser, "+")
    add = parser.add_argument
    add("-o", "--output", metavar="DIR", required=True, help="the folder to write")
    add(
        "--size",
        type=_at_least(1),
        metavar="N",
        required=True,
        help="tokens in all; with --extend, new tokens",
    )
    one_of = parser.add_mutually_exclusive_group().add_argument
    one_of(
        "--preset",
        choices=list(PRESETS),
        help="the model and its pipeline (default: gpt4, or sequences for FASTA and FASTQ)",
    )
    one_of("--like", metavar="TOK", help="take this tokenizer's pipeline, roles and templates")
    one_of("--extend", metavar="TOK", help="add tokens to this BPE tokenizer, and change no id")
    add("--revision", help="the branch, tag or commit of the Hub model to take or extend")
    special = "once for each; these replace a preset's, or join those of --like"
    add("--special-token", dest="special_tokens", action="append", type=_text, metavar="TOKEN", help=special)
    add("--alphabet", type=_text, metavar="LETTERS", help="letters to know even if the corpus lacks them")
    add("--min-frequency", type=_at_least(0), default=0, metavar="N", help="learn nothing that is rarer")
    add(
        "--max-token-length",
        type=_at_least(1),
        metavar="N",
        help="in characters, or bytes for a byte-level model",
    )
    add("--scheduler", metavar="ADDRESS", help="count on the Dask cluster at this address, tcp://HOST:PORT")
    _add_json(parser, "how well it fits")
    _add_saving(parser)


_COMMANDS = {
    "encode": (_encode, "Print one JSON array of ids a line for each document.", "--text 'Hello, world'"),
    "decode": (_decode, "Print the text of each JSON array of ids.", "ids.jsonl"),
    "count": (_count, "Count the documents, bytes and tokens of each file.", "'data/*.jsonl.gz'"),
    "show": (_show, "Show a text with its tokens coloured, and their ids.", "'Hello, world'"),
    "inspect": (
        _inspect,
        "Say what is wrong or odd in a tokenizer, and how well it fits a corpus.",
        "corpus.jsonl --html report.html",
    ),
    "train": (_train, "Train a tokenizer, and save it as a folder.", "data/ -o tokenizer/ --size 32000"),
    "compare": (_compare, "Set tokenizers side by side on a corpus.", "other.json --on corpus.jsonl"),
    "convert": (_convert, "Write a tokenizer of any format as a tokenizer.json.", "-o tokenizer/"),
    "repair": (_repair, "Write an irregular tokenizer.json in the standard form.", "-o repaired.json"),
    "shard": (_shard, "Turn a corpus into training shards.", "data/ -o shards/ --format megatron --eos"),
}


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    def new_parser(name: str, description: str, epilog: str) -> _Parser:
        # An abbreviation that works today would be a promise too.
        formatter = argparse.RawDescriptionHelpFormatter
        return _Parser(name, None, description, epilog, formatter_class=formatter, allow_abbrev=False)

    listing = "\n".join(f"  {name:<9}{summary}" for name, (_, summary, _) in _COMMANDS.items())
    description = f"Runs any Hugging Face tokenizer.json.\n\ncommands:\n{listing}"
    top = new_parser("tokenmill", description, "example:\n  tokenmill show tokenizer.json 'Hello, world'")
    top.add_argument("--version", action="version", version=f"tokenmill {VERSION}")
    top.add_argument("command", metavar="COMMAND", choices=list(_COMMANDS), help="each has its own --help")
    top.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS).required = False
    chosen = top.parse_args(argv)

    # Not a subparser, since those cannot take files after an option.
    name = chosen.command
    add_arguments, summary, example = _COMMANDS[name]
    example = {"train": "", "convert": "spiece.model "}.get(name, "tokenizer.json ") + example
    parser = new_parser(f"tokenmill {name}", summary, f"example:\n  tokenmill {name} {example}")
    if name != "train":
        parser.add_argument(
            "tokenizer", metavar="TOK", help="a tokenizer's file of any format, a folder, or a Hub name"
        )
        parser.add_argument("--revision", help="the Hub model's branch, tag or commit")
        _add_loading(parser)
    add_arguments(parser)
    parser.set_defaults(run=getattr(_commands, name))
    if "--" in chosen.rest:
        arguments, rest = parser.parse_known_args(chosen.rest)
        # argparse has settled for no files by the time that it meets those after an option.
        if rest[:1] == ["--"] and getattr(arguments, "files", None) == []:
            arguments.files = rest[1:]
        elif rest:
            parser.error(f"unrecognized arguments: {' '.join(rest)}")
    else:
        arguments = parser.parse_intermixed_args(chosen.rest)
    # Python 3.11 turns the value `--` into an empty list.
    if getattr(arguments, "text", None) == []:
        arguments.text = "--"
    values = (value for option, value in vars(arguments).items() if option != "files")
    if any(value == [] or (isinstance(value, list) and [] in value) for value in values):
        parser.error("`--` is no value")
    if conflict := _conflict(name, parser, arguments):
        parser.error(conflict)
    return arguments


def _conflict(command: str, parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> str | None:
    has_text = command in ("encode", "count") and arguments.text is not None
    if has_text and arguments.files:
        return "give files or --text, not both"
    if has_text or (command == "inspect" and not arguments.files):
        for option in (
            "input_format",
            "field",
            "encoding",
            "keep_case",
            "skip_bad",
            "max_length",
            "chat_template",
            "train_on",
        ):
            if getattr(arguments, option, None) != parser.get_default(option):
                return f"--{option.replace('_', '-')} is for reading files, and there are none"
    if command == "count" and not (has_text or arguments.files):
        return "give files, - for standard input, or --text"
    if command == "encode" and arguments.train_on and not arguments.json:
        return "--train-on needs --json, which prints the labels"
    if command == "train" and arguments.revision and arguments.like is None and arguments.extend is None:
        return "--revision goes with --like or --extend"
    if command == "train" and arguments.output.endswith(".json") and not os.path.isdir(arguments.output):
        return "-o names a folder, which gets the tokenizer.json and its config"
    is_conversion = command == "convert" or (
        command == "repair" and arguments.tokenizer.endswith(_OTHER_FORMATS)
    )
    if is_conversion and arguments.output.endswith(_OTHER_FORMATS):
        return f"{command} writes only a tokenizer.json, and {arguments.output} is named as another format"
    if command == "shard" and (arguments.rank is None) != (arguments.world_size is None):
        return "--rank and --world-size go together"
    if command == "shard" and arguments.rank is not None and arguments.rank >= arguments.world_size:
        return f"--rank counts from 0, so it must be below --world-size, {arguments.world_size}"
    return None
