from fleetdash.celery import app

RELEASED = ("execute_run", "export_spans", "follow_up", "index_spans", "judge", "send_messages", "tidy")


def test_tasks_that_the_release_left_in_a_queue_are_still_known():
    app.loader.import_default_modules()
    assert {f"fleetdash.{name}" for name in RELEASED} <= app.tasks.keys()
