from tests.support import fleet


def test_an_evaluation_and_its_replays_lead_back_to_the_scores(client, signed_in):
    signed_in("viewer")
    evaluation = fleet.evaluation(fleet.fill(1)[0])
    replay = client.get(f"/runs/{evaluation.results[0].replays[0].run}/").text
    assert "Part of an evaluation" in replay and f'href="/evals/{evaluation.pk}/"' in replay
    assert f'href="/evals/{evaluation.pk}/"' in client.get(f"/runs/{evaluation.pk}/").text


def test_the_pages_refresh_while_an_evaluation_runs(client, signed_in):
    signed_in("viewer")
    evaluation = fleet.evaluation(fleet.fill(1)[0], state="running")
    paths = "/evals/", f"/evals/{evaluation.pk}/"
    assert all("data-live" in client.get(path).text for path in paths)
    evaluation.run.state = "finished"
    evaluation.run.save()
    assert not any("data-live" in client.get(path).text for path in paths)
