"""The one table of settings, under Hadoop's names and their old aliases."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from fastmr.core.errors import BadSetting


class Kind(NamedTuple):
    description: str
    parse: Callable[[Any], Any]


class Setting(NamedTuple):
    """A `default` of None leaves the choice to fastmr, and `meaning` says how it is made."""

    name: str
    kind: Kind
    default: Any
    meaning: str
    aliases: tuple[str, ...] = ()


def whole_number(lowest: int, highest: int | None = None) -> Kind:
    def parse(value: Any) -> int:
        number = int(str(value))
        if number < lowest or (highest is not None and number > highest):
            raise ValueError
        return number

    return Kind(f"a whole number from {lowest}{f' to {highest}' if highest else ''}", parse)


def _positive(highest: float) -> Kind:
    def parse(value: Any) -> float:
        number = float(str(value))
        if math.isnan(number) or not 0 < number <= highest:
            raise ValueError
        return number

    return Kind(f"a number above 0 and at most {highest}", parse)


def _choice(description: str, choices: Mapping[str, Any]) -> Kind:
    def parse(value: Any) -> Any:
        if (word := str(value).strip().lower()) not in choices:
            raise ValueError
        return choices[word]

    return Kind(description, parse)


def _text(description: str, allowed: Callable[[str], object]) -> Kind:
    def parse(value: Any) -> str:
        if not isinstance(value, str) or not allowed(value):
            raise ValueError
        return value

    return Kind(description, parse)


TEXT = _text("text", lambda _: True)
SOME_TEXT = _text("text that is not empty", bool)
SWITCH = _choice("true or false", {"true": True, "false": False})
_CODEC = _choice(
    "lz4 or snappy, or Hadoop's class for one of them",
    {
        spelling: codec
        for codec in ("lz4", "snappy")
        for spelling in (codec, f"{codec}codec", f"org.apache.hadoop.io.compress.{codec}codec")
    },
)
_FILE_NAME = _text(
    "a file name that does not start with . or _",
    lambda name: name and name[0] not in "._" and "/" not in name and "\0" not in name,
)

MAX_REDUCERS = 99_999

TABLE: dict[str, Setting] = {}


def _add(name: str, kind: Kind, default: Any, meaning: str, *aliases: str) -> Setting:
    TABLE[name] = Setting(name, kind, default, meaning, aliases)
    return TABLE[name]


JOB_NAME = _add(
    "mapreduce.job.name",
    TEXT,
    None,
    "The job's name in messages. It overrides `Job(name=)`.",
    "mapred.job.name",
)
REDUCERS = _add(
    "mapreduce.job.reduces",
    whole_number(0, MAX_REDUCERS),
    None,
    "The number of reducers, and of part files. It overrides `Job(reducers=)`.",
    "mapred.reduce.tasks",
)
MAX_COUNTERS = _add(
    "mapreduce.job.counters.max",
    whole_number(1),
    10_000,
    "How many counters of its own a task may have.",
    "mapreduce.job.counters.limit",
)
UBER = _add(
    "mapreduce.job.ubertask.enable",
    SWITCH,
    None,
    "Run a small job's tasks in turn, in one worker. Unset, a job that proves slow gets them all.",
)
UBER_MAPS = _add(
    "mapreduce.job.ubertask.maxmaps", whole_number(0), 9, "The most maps of a small job."
)
UBER_REDUCERS = _add(
    "mapreduce.job.ubertask.maxreduces", whole_number(0), 1, "The most reducers of a small job."
)
UBER_BYTES = _add(
    "mapreduce.job.ubertask.maxbytes", whole_number(0), 1 << 20, "The most input of a small job."
)
MIN_SPLIT = _add(
    "mapreduce.input.fileinputformat.split.minsize",
    whole_number(0),
    None,
    "The smallest split, in bytes. It wins over the largest.",
    "mapred.min.split.size",
)
MAX_SPLIT = _add(
    "mapreduce.input.fileinputformat.split.maxsize",
    whole_number(1),
    None,
    "The largest split, in bytes. Unset, the input is shared evenly among the workers.",
    "mapred.max.split.size",
)
RECURSIVE = _add(
    "mapreduce.input.fileinputformat.input.dir.recursive",
    SWITCH,
    False,
    "Read the directories inside an input directory.",
    "mapred.input.dir.recursive",
)
IGNORE_SUBDIRS = _add(
    "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs",
    SWITCH,
    False,
    "Leave those directories out, where they would be an error.",
)
MAX_LINE = _add(
    "mapreduce.input.linerecordreader.line.maxlength",
    whole_number(1, (1 << 31) - 1),
    512 << 20,
    "The longest line, in bytes. A longer one is an error.",
    "mapred.linerecordreader.maxlength",
)
RECORD_DELIMITER = _add(
    "textinputformat.record.delimiter",
    SOME_TEXT,
    None,
    "What ends a record of `TextInput`. Unset, LF, CR LF and CR do.",
)
KEY_VALUE_SEPARATOR = _add(
    "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
    SOME_TEXT,
    "\t",
    "Where `KeyValueTextInput` cuts a line.",
    "key.value.separator.in.input.line",
)
SEPARATOR = _add(
    "mapreduce.output.textoutputformat.separator",
    TEXT,
    "\t",
    "What `TextOutput` puts between fields.",
    "mapred.textoutputformat.separator",
)
BASENAME = _add("mapreduce.output.basename", _FILE_NAME, "part", "How part files' names begin.")
MARK_SUCCESS = _add(
    "mapreduce.fileoutputcommitter.marksuccessfuljobs", SWITCH, True, "Write `_SUCCESS`."
)
SORT_MB = _add(
    "mapreduce.task.io.sort.mb",
    _positive(2047),
    None,
    "The sort buffer of each map, in MiB. Unset, it is what the budget allows, up to 100.",
    "io.sort.mb",
)
SPILL_PERCENT = _add(
    "mapreduce.map.sort.spill.percent",
    _positive(1),
    0.8,
    "The share of the sort buffer at which a spill begins.",
    "io.sort.spill.percent",
)
SORT_FACTOR = _add(
    "mapreduce.task.io.sort.factor",
    whole_number(2),
    None,
    "The most runs in one merge. Unset, as many as the budget allows.",
    "io.sort.factor",
)
MIN_SPILLS = _add(
    "mapreduce.map.combine.minspills",
    whole_number(0),
    3,
    "A map with a combiner and this many spills merges and combines them again. Unless this is "
    "set, an aggregator that is only the reducer does so if combining has paid.",
    "min.num.spills.for.combine",
)
COMPRESS = _add(
    "mapreduce.map.output.compress",
    SWITCH,
    None,
    "Compress spills. With this and the codec unset, blocks stay raw where it does not pay.",
    "mapred.compress.map.output",
)
CODEC = _add(
    "mapreduce.map.output.compress.codec",
    _CODEC,
    None,
    "The codec of spills. Unset, it is lz4.",
    "mapred.map.output.compression.codec",
)
BLOCK_BYTES = _add(
    "fastmr.spill.block.bytes",
    whole_number(1, 64 << 20),
    None,
    "The size of a spill's blocks before compression. Unset, it is 64 KiB.",
)
TABLE_MB = _add(
    "fastmr.combine.table.mb",
    _positive(16384),
    None,
    "The largest hash table of an aggregator, in MiB. Unset, what the budget allows, up to 512.",
)


def _by_any_name(rows: Iterable[Setting]) -> dict[str, Setting]:
    return {name: row for row in rows for name in (row.name, *row.aliases)}


_BY_ANY_NAME = _by_any_name(TABLE.values())
_RESERVED = ("mapreduce.", "mapred.", "io.", "textinputformat.", "fastmr.")
# Common names that resemble ours, and are no slips.
_SURELY_HADOOPS = (
    r"mapred(uce)?\.(job\.(maps|tags|jar|queue\.?name|priority)|map\.tasks|task\.timeout"
    r"|(map|reduce|child)\.(env|memory\.mb|java\.opts|speculative|max\.?attempts)"
    r"|output\.(fileoutputformat\.)?compress(ion)?(\.codec|\.type)?)|tmp(files|archives|jars)"
)


class Settings(Mapping[str, Any]):
    """A job's settings by name. Those in the table are parsed and answer to their aliases and to
    their row, as do `more` rows; the user's own are kept as they were given."""

    def __init__(
        self, given: Mapping[str, object] | None = None, more: Iterable[Setting] = ()
    ) -> None:
        self._values: dict[str, Any] = {}
        self._rows = _BY_ANY_NAME | _by_any_name(more)
        self.notices: list[str] = []
        for name, value in (given or {}).items():
            if not isinstance(name, str):
                raise BadSetting(f"a setting's name is a str, not {name!r}")
            if row := self._rows.get(name):
                self._values[row.name] = _parsed(row, name, value)
            else:
                self.notices += _about_unknown(name, self._rows)
                self._values[name] = value

    @property
    def given(self) -> Mapping[str, Any]:
        """Those that were set, without the defaults."""
        return self._values

    def aliases_of(self, name: str) -> tuple[str, ...]:
        return self._rows[name].aliases if name in self._rows else ()

    def with_values(self, values: Mapping[str, object]) -> "Settings":
        """A copy with more values, which are not checked."""
        copy = Settings()
        copy._values, copy._rows = {**self._values, **values}, self._rows
        return copy

    def __getitem__(self, name: str | Setting) -> Any:
        if isinstance(name, Setting):
            return self._values.get(name.name, name.default)
        row = self._rows.get(name)
        if row and self[row] is not None:
            return self[row]
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        defaults = (row.name for row in self._rows.values() if row.default is not None)
        return iter({**dict.fromkeys(defaults), **self._values})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"Settings({self._values!r})"


def _parsed(row: Setting, name: str, value: object) -> Any:
    try:
        return row.kind.parse(value)
    except ValueError:
        raise BadSetting(
            f"the setting {name} is {value!r}, but has to be {row.kind.description}"
        ) from None


def _about_unknown(name: str, known: Iterable[str]) -> list[str]:
    """Refuse what is surely a slip. Hadoop has hundreds of other names, which only get a notice."""
    if re.fullmatch(_SURELY_HADOOPS, name):
        return [f"the setting {name} has no effect in fastmr."]
    if "." not in name:
        return []
    from difflib import SequenceMatcher, get_close_matches

    suggestion = ""
    for close in get_close_matches(name.strip().lower(), known, n=1, cutoff=0.8):
        changes = SequenceMatcher(None, name.strip().lower(), close).get_opcodes()
        slips = sum(max(b - a, d - c) for change, a, b, c, d in changes if change != "equal")
        if slips <= (2 if len(close) > 18 or name.startswith(_RESERVED) else 1):
            raise BadSetting(f"there is no setting {name}. Did you mean {close}?")
        suggestion = f" Did you mean {close}?"
    if name.startswith(_RESERVED):
        return [f"the setting {name} has no effect in fastmr.{suggestion}"]
    return []
