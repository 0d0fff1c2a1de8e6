"""The HTTP interface."""

import importlib.metadata
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import jinja2
from fastapi import FastAPI, Query, Request
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from neurosweep.errors import UserError
from neurosweep.imaging.limits import TooLarge
from neurosweep.service import invocations, labels, monitor
from neurosweep.service.guard import Guard
from neurosweep.service.model import Answer
from neurosweep.service.service import Service
from neurosweep.service.status import Status
from neurosweep.service.uploads import receive

PAGES = Path(__file__).parent / "pages"
_BINARY = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": {"type": "array", "items": _BINARY}}}
_UPLOAD = {"content": {"multipart/form-data": {"schema": _FORM}, "application/octet-stream": {"schema": _BINARY}}}
_SCAN_ID = {"name": "scan_id", "in": "query", "schema": {"type": "string"}}
_RECORDS = {"content": {"application/json": {"example": {"dataframe_records": [{"image": "BASE64"}]}}}}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    413: {"description": "Past the limit on bytes or pixels"},
    422: {"description": "A file cannot be used; `detail` names it and says why"},
    503: {"description": "The queue is full"},
}


class Label(BaseModel):
    id: str = Field(description="Of the prediction")
    label: str = Field(description="The true class")


class Predictions(BaseModel):
    predictions: list[Answer]


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with service.running():
            yield

    # FastAPI's own documentation pages load their code from a CDN.
    app = FastAPI(
        title="neurosweep",
        version=importlib.metadata.version("neurosweep"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        exception_handlers={UserError: _refuse},
        telemetry={"logs": False, "tracing": False, "metrics": False},
    )
    app.add_middleware(Guard, config=service.config, metrics=service.metrics)
    for add_routes in _scoring, _monitoring, _pages:
        add_routes(app, service)
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    mlflow = request.url.path == "/invocations"
    body = {"error_code": "BAD_REQUEST", "message": str(error)} if mlflow else {"detail": str(error)}
    return JSONResponse(body, 413 if isinstance(error, TooLarge) else 400 if mlflow else 422)


def _scoring(app: FastAPI, service: Service) -> None:
    scan_id = _SCAN_ID | {"description": "Shared by the requests that bring one scan's slices, for the drift tests"}

    @app.post("/predict", responses=_REFUSALS, openapi_extra={"requestBody": _UPLOAD, "parameters": [scan_id]})
    async def predict(request: Request) -> Answer:
        """Stage one scan: a slice, the slices of one scan, a NIfTI volume, or a zipped DICOM series."""
        async with receive(request) as upload:
            return (await service.offload(lambda: service.predict([upload], upload.scan_id)))[0]

    @app.post("/invocations", openapi_extra={"requestBody": _RECORDS})
    async def mlflow_invocations(request: Request) -> Predictions:
        """MLflow's scoring protocol. Each row's `image` is one file, and gets one answer."""
        content_type = request.headers.get("content-type", "")
        async with receive(request) as upload:
            scans = ([row] for _, body in upload for row in invocations.rows(body, content_type))
            return Predictions(predictions=await service.offload(lambda: service.predict(scans)))

    @app.post(
        "/explain",
        response_class=Response,
        responses={200: {"description": "Named in `X-Label` and `X-Model-Version`", "content": {"image/png": {}}}}
        | _REFUSALS,
        openapi_extra={"requestBody": _UPLOAD},
    )
    async def explain(
        request: Request,
        label: Annotated[str | None, Query(description="The class to explain, if not the predicted one")] = None,
        method: Annotated[str | None, Query(description="gradcam or occlusion")] = None,
    ) -> Response:
        """A PNG of up to six of the scan's slices, under heat maps of what speaks for the class."""
        model = service.follower.model
        async with receive(request) as upload:
            picture, label = await service.offload(lambda: model.explain(upload, label, method), slow=True)
        return Response(picture, 200, {"X-Model-Version": model.version, "X-Label": quote(label)}, "image/png")


def _monitoring(app: FastAPI, service: Service) -> None:
    @app.get("/status")
    def status() -> Status:
        """The model, the drift state and the live accuracy."""
        return service.status()

    @app.post("/labels", status_code=204, responses={404: {"description": "No such prediction"}})
    def post_label(posted: Label) -> None:
        """Give a prediction its true label."""
        classes = service.follower.model.bundle.card.classes
        if posted.label not in classes:
            raise UserError(f"The model has no class {posted.label!r}. It has {', '.join(classes)}.")
        if not labels.post_label(service.database, posted.id, posted.label):
            raise HTTPException(404, f"None of the last {labels.KEPT:,} predictions has this id.")

    @app.post("/baseline")
    def record_baseline(
        scans: Annotated[int, Query(ge=1, le=monitor.KEPT, description="How many of the latest to take")] = 200,
    ) -> Status:
        """From now on, measure drift from the latest scans."""
        service.monitor.record_baseline(service.follower.model.reference, scans)
        return service.status()

    @app.delete("/baseline")
    def forget_baseline() -> Status:
        """Measure drift from the model's own reference again."""
        service.monitor.forget_baseline(service.follower.model.reference)
        return service.status()

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(service.metrics), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health", include_in_schema=False)
    @app.get("/ping")
    async def ping() -> dict[str, bool]:
        """Liveness. The port opens only once a model is warm. Needs no token."""
        return {"alive": True}

    @app.get("/ready", responses={503: _REFUSALS[503]})
    async def ready() -> dict[str, bool]:
        """Readiness: there is room in the queue. Needs no token."""
        if service.metrics.queued >= service.config.queue:
            raise HTTPException(503, "The queue is full.")
        return {"ready": True}


def _pages(app: FastAPI, service: Service) -> None:
    app.mount("/static", StaticFiles(directory=PAGES / "static"))

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(PAGES / "index.html")

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        templates = jinja2.Environment(loader=jinja2.FileSystemLoader(PAGES), autoescape=True)
        return HTMLResponse(templates.get_template("docs.html").render(app.openapi()))
