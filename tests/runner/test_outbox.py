import json
import threading

from passgate.runner._outbox import Outbox


def refuse(path, body):
    raise ConnectionRefusedError


def test_what_a_dead_server_missed_goes_to_the_next_and_only_events_go_twice():
    outbox, first, second = Outbox(), [], []
    for path, body in [("/events", 1), ("/artifacts/", "a"), ("/events", 2)]:
        outbox.add(path, body)
    outbox.open(lambda *request: first.append(request))
    assert outbox.flush(60)
    assert first == [("/events", [1, 2]), ("/artifacts/", "a")]
    outbox.close()

    outbox.add("/events", 3)
    outbox.open(refuse)
    assert not outbox.flush(60)
    assert isinstance(outbox.error, ConnectionRefusedError)
    outbox.close()

    outbox.open(lambda *request: second.append(request))
    assert outbox.flush(60)
    assert second == [("/events", [1, 2, 3])]
    outbox.close()


def test_flush_gives_up_on_a_server_that_hangs():
    outbox, answer = Outbox(), threading.Event()
    outbox.open(lambda *_: answer.wait())
    outbox.add("/events", 1)
    assert not outbox.flush(0.05)
    answer.set()
    assert outbox.flush(60)
    outbox.close()


def test_a_batch_fits_into_one_request_of_prefect_cloud():
    outbox, sent, logs = Outbox(), [], [{"n": number, "message": "调" * 10_000} for number in range(200)]
    for log in logs:
        outbox.add("/logs/", log)
    outbox.open(lambda _, batch: sent.append(batch))
    assert outbox.flush(60)
    outbox.close()
    assert [log for batch in sent for log in batch] == logs
    assert max(len(json.dumps(batch)) for batch in sent) < 5 << 20
