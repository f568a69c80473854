from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from dashboard.views import common
from dashboard.views.common import Request
from runs.models import Evaluation, Run


def index(request: Request) -> HttpResponse:
    evaluations = Evaluation.objects.select_related("run__repository").order_by("-pk")
    page = common.page_of(request, evaluations, 20)
    busy = any(one.run.state in Run.ACTIVE for one in page)
    return render(request, "evals/index.html", {"page": page, "busy": busy})


def detail(request: Request, pk: int) -> HttpResponse:
    evaluation = get_object_or_404(Evaluation.objects.select_related("run__repository"), pk=pk)
    context = {"evaluation": evaluation, "run": evaluation.run, "busy": evaluation.run.state in Run.ACTIVE}
    return render(request, "evals/detail.html", context)
