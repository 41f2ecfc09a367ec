"""Static checks on Python programs that an agent wrote. A program is parsed, never run; this is not a sandbox."""

from tracecheck.rules.programs.calls import max_calls, no_nested_calls, only_tools
from tracecheck.rules.programs.structure import max_depth, no_loops
from tracecheck.rules.programs.validate import ProgramResult, validate_program

__all__ = ["ProgramResult", "max_calls", "max_depth", "no_loops", "no_nested_calls", "only_tools", "validate_program"]
