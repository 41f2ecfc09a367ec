"""curl and wget: what they fetch, and the files that they send or save."""

from collections.abc import Iterator

from tracecheck.actions.action import Action
from tracecheck.actions.argv import Argv
from tracecheck.actions.effects.site import SOME_WORD, Site, named
from tracecheck.actions.shell.syntax import Word

_CURL_DATA = ("-d", "--data", "--data-ascii", "--data-binary", "--json", "-H", "--header")


def curl(site: Site, argv: Argv) -> Iterator[Action]:
    if argv.has("-V", "-h"):
        return
    urls = argv.operands + argv.values_of("--url") + [SOME_WORD for _ in argv.values_of("-K", "--config")]
    yield from site.read(*named([*argv.values_of("-T", "--upload-file"), *_sent_by_curl(argv)]))
    yield from map(site.fetch, urls)
    outputs = argv.values_of("-o", "--output")
    if argv.has("-O", "--remote-name", "--remote-name-all"):
        is_named_by_server = argv.has("-J", "--remote-header-name")
        outputs += (SOME_WORD if is_named_by_server else _remote_name(url, "") for url in urls[len(outputs) :])
    folder = site.within(argv.values_of("--output-dir")[-1:])
    for output in named(outputs):
        yield from folder.write(output)
    for output in named(argv.values_of("-D", "--dump-header", "-c", "--cookie-jar")):
        yield from site.write(output)


def wget(site: Site, argv: Argv) -> Iterator[Action]:
    if argv.has("-V", "-h"):
        return
    urls = argv.operands + [SOME_WORD for _ in argv.values_of("-i", "--input-file")]
    yield from site.read(*argv.values_of("--post-file", "--body-file"))
    yield from map(site.fetch, urls)
    for log in named(argv.values_of("-o", "--output-file")):
        yield from site.write(log)
    if argv.has("--spider"):
        return
    if documents := argv.values_of("-O", "--output-document"):
        for document in named(documents[-1:]):
            yield from site.write(document)
        return
    folder = site.within(argv.values_of("-P", "--directory-prefix")[-1:])
    chooses_names = argv.has("-r", "--recursive", "-m", "--mirror", "-p", "-x", "--content-disposition")
    for url in urls:
        yield from folder.write(SOME_WORD if chooses_names or "?" in url.text else _remote_name(url, "index.html"))


def _sent_by_curl(argv: Argv) -> Iterator[Word]:
    for data in argv.values_of(*_CURL_DATA):
        if data.text.startswith("@"):
            yield Word(data.text[1:], literal=data.literal)
    for field in argv.values_of("-F", "--form"):
        content = field.text.partition("=")[2]
        if content.startswith(("@", "<")):
            yield Word(content[1:].partition(";")[0], literal=field.literal)


def _remote_name(url: Word, default: str) -> Word:
    address = url.text.partition("#")[0].partition("?")[0].split("://", 1)[-1]
    return Word(address.partition("/")[2].rpartition("/")[2] or default, literal=url.literal)
