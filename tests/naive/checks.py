def no_failure_on_a_file(run):
    return [(call, "it failed") for call in run.calls if not call.ok and "path" in call.args]
