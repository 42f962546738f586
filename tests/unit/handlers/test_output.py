"""A function's threads share one standard output, so each line must be a single write."""

import io
from concurrent.futures import ThreadPoolExecutor

from eksid.sandbox.stack.logs import Logs


def test_each_log_line_and_each_metric_is_one_write(fleet, monkeypatch):
    written, write = [], Logs.write
    monkeypatch.setattr(Logs, "write", lambda logs, text: written.append(text) or write(logs, text))
    fleet.cluster("prod")
    fleet.role("api", clusters="all", access="view")
    fleet.allow_everything()
    fleet.sweep()
    assert any('"Granted"' in text for text in written)
    assert [text for text in written if text.find("\n") != len(text) - 1] == []


def test_the_sandbox_runs_half_written_lines_together_as_a_process_does():
    logs = Logs()
    logs.write('{"first": 1}')
    with ThreadPoolExecutor() as other:
        other.submit(logs.write, '{"second": 2}\n')
    logs.write("\n")
    assert logs.lines == [{"message": '{"first": 1}{"second": 2}'}]


def test_the_sandboxs_copy_of_the_logs_escapes_what_a_terminal_would_obey():
    terminal = io.StringIO()
    Logs(terminal).write('{"tag": "a\u202eb"}\n')
    assert terminal.getvalue() == '{"tag":"a\\u202eb"}\n'
