"""The suite report. People commit it as their baseline, so every later release must open it."""

from fractions import Fraction
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt

VERSION = 1
Part = Literal["setup", "turn", "expect", "judge"]
PARTS: tuple[Part, ...] = ("setup", "turn", "expect", "judge")
Provenance = Literal["authored", "derived", "recorded"]


class Record(BaseModel):
    """Unknown keys are let be, since a later release may add some."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)


class PartDigest(Record):
    part: Part
    digest: str
    provenance: Provenance = "authored"


class Fingerprint(Record):
    """With no parts, it is unknown."""

    parts: list[PartDigest] = []


class Behaviour(Record):
    """What some samples did, without wording or times: the tools called, and those that succeeded."""

    samples: int
    ended: bool
    commands: list[str]
    events: list[str]


class Failure(Record):
    """A rule that had findings in `samples` of an item's samples, and the first of those findings."""

    id: str
    rule: str
    verdict: Literal["fail", "abstain"]
    blocking: bool
    samples: int
    file: str
    line: int
    pointer: str
    exact_line: int | None = None
    run: str
    message: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.exact_line or self.line} {self.pointer}".rstrip()


class Criterion(Record):
    """A judge's grade from 1 to 5, as the mean over the samples that got one. It never enters a pass rate."""

    criterion: str
    score: float | None
    samples: int
    spread: int | None
    agreement: float | None
    votes: int
    failed_votes: int
    reason: str | None
    input_tokens: int = 0
    output_tokens: int = 0


class ItemReport(Record):
    """`samples` counts those that gave a trace. The `crashed` ones are apart, and are in no rate."""

    id: str
    name: str = ""
    tags: list[str] = []
    samples: NonNegativeInt
    passed: NonNegativeInt
    crashed: NonNegativeInt = 0
    pass_rate: float | None = None
    flaky: bool = False
    fingerprint: Fingerprint = Fingerprint()
    behaviours: list[Behaviour] = []
    failures: list[Failure] = []
    judge: list[Criterion] = []

    @property
    def rate(self) -> Fraction:
        return Fraction(self.passed, self.samples or 1)

    def is_below(self, min_pass_rate: float) -> bool:
        return self.samples > 0 and self.rate < Fraction(str(min_pass_rate))


class Note(Record):
    file: str | None = None
    line: int | None = None
    message: str


class SuiteReport(Record):
    version: int
    suite: str
    verdict: Literal["pass", "fail", "error"] = "pass"
    min_pass_rate: float = 1
    pass_rate: float | None = None
    pass_rate_interval: list[float] | None = None
    pass_at_k: dict[str, float] = {}
    pass_hat_k: dict[str, float] = {}
    items: list[ItemReport]
    errors: list[Note] = []
    warnings: list[Note] = []
