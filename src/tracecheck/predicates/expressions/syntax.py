"""An expression's text as a tree of Python's `ast`, with the text of each part and mistakes that point at it."""

import ast
import keyword
import re
import warnings

from tracecheck._util.text import printable

LONGEST = 20_000
DEEPEST = 60
_STRING = r"""'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\"|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|\#[^\n]*"""
_STRING_OR_COMMENT = re.compile(f"(?s){_STRING}")
_KEYWORD_AS_KEY = re.compile(rf"(?s){_STRING}|(?<=\.)({'|'.join(keyword.kwlist)})\b")
_FROM_OTHER_LANGUAGES = {"&&": "and", "||": "or", "===": "==", "!==": "!=", "!": "not", "=": "=="}
_SIGN = re.compile(rf"(?s){_STRING}|[=!<>]=(?!=)|(&&|\|\||[=!]==|!|=)")


class ExpressionError(ValueError):
    """The message ends with the line of the expression and a caret. `line` counts from 0."""

    def __init__(self, cause: str, text: str, line: int, column: int) -> None:
        source = text.split("\n")[line].replace("\t", " ")
        start = max(len(source) - len(source.lstrip()), column - 60) if source.strip() else 0
        before = printable(source[start:column])
        super().__init__(f"{cause}\n    {printable(source[start : column + 30])}\n    {' ' * len(before)}^")
        self.line = line


class Parsed:
    """The text stands in brackets, on lines of their own, so that a line break may stand anywhere."""

    def __init__(self, text: str) -> None:
        if not text.strip() or len(text) > LONGEST or "\0" in text:
            raise ValueError(f"must be an expression of 1 to {LONGEST:,} characters")
        self.text = text = text.replace("\r", " ")
        self.without_comments = _STRING_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else found[0], text)
        self._lines = [line.encode() for line in self.without_comments.split("\n")]
        self.tree = self._parse()
        self._settle(self.tree, 0)

    def text_of(self, node: ast.expr) -> str:
        """On one line."""
        first, last = node.lineno - 2, (node.end_lineno or node.lineno) - 2
        if first < 0 or last >= len(self._lines):  # a tuple or a generator, with the brackets that were added
            return " ".join(self.without_comments.split())
        lines = self._lines[first : last + 1]
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        return " ".join(line.decode().strip() for line in lines)

    def mistake(self, node: ast.expr, cause: str) -> ExpressionError:
        line = min(max(node.lineno - 2, 0), len(self._lines) - 1)
        return ExpressionError(cause, self.text, line, len(self._lines[line][: node.col_offset].decode()))

    def _parse(self) -> ast.expr:
        # `args.from` is a key like any other. Its spelling is taken from the text again afterwards.
        source = _KEYWORD_AS_KEY.sub(lambda found: f"_{found[1][1:]}" if found[1] else found[0], self.without_comments)
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(f"[\n{source}\n]", mode="eval")  # or `a) + (b` would pass
                return ast.parse(f"(\n{source}\n)", mode="eval").body
        except SyntaxError as error:
            raise self._syntax_mistake(error) from None
        except (RecursionError, MemoryError):
            raise ValueError("is nested too deeply") from None

    def _syntax_mistake(self, error: SyntaxError) -> ExpressionError:
        lines = self.text.rstrip().split("\n")
        for found in _SIGN.finditer(self.text):
            if found[1] and not (found[1] == "=" and re.search(r"(default|reverse)\s*$", self.text[: found.start()])):
                before = self.text[: found.start()].split("\n")
                cause = f"not valid syntax; write {_FROM_OTHER_LANGUAGES[found[1]]} for {found[1]}"
                return ExpressionError(cause, self.text, len(before) - 1, len(before[-1]))
        line, cause = (error.lineno or 0) - 2, error.msg
        if not 0 <= line < len(lines):
            return ExpressionError("the expression ends too soon", self.text, len(lines) - 1, len(lines[-1]))
        if "parenthesis" in cause:
            cause = "this bracket closes none"
        cause = re.sub(r"invalid syntax.*", "not valid syntax", re.sub(r" \(detected at.*", "", cause))
        return ExpressionError(cause, self.text, line, min(max((error.offset or 1) - 1, 0), len(lines[line])))

    def _settle(self, node: ast.AST, depth: int) -> None:
        if depth > DEEPEST:
            raise ValueError(f"is nested more than {DEEPEST} deep; give a part of it a name in [let]")
        if isinstance(node, ast.Attribute):  # Python also normalises the letters of a name
            node.attr = self.text_of(node).rpartition(".")[2].strip()
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.JoinedStr):
                self._settle(child, depth + 1)
