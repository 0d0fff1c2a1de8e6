"""Receiving a request's files, as a multipart form or as the bare body."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import IO

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from neurosweep.errors import UserError

FILES, SECONDS = 1000, 300
_IN_MEMORY = 2**20


@dataclass(frozen=True)
class Upload:
    """Large files wait on disk, so that a full queue does not fill the memory."""

    parts: list[tuple[str, IO[bytes]]]
    scan_id: str | None

    def __iter__(self) -> Iterator[tuple[str, bytes]]:
        for name, file in self.parts:
            file.seek(0)
            yield name, file.read()


@asynccontextmanager
async def receive(request: Request) -> AsyncIterator[Upload]:
    scan_id = request.query_params.get("scan_id")
    parts: list[tuple[str, IO[bytes]]]
    async with AsyncExitStack() as opened:
        try:
            async with asyncio.timeout(SECONDS):
                if request.headers.get("content-type", "").startswith("multipart/form-data"):
                    form = await opened.enter_async_context(request.form(max_files=FILES))
                    files = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
                    parts = [(file.filename or f"File {n}", file.file) for n, file in enumerate(files, 1)]
                    scan_id = scan_id or (given if isinstance(given := form.get("scan_id"), str) else None)
                else:
                    body = opened.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY))  # noqa: SIM115
                    async for chunk in request.stream():
                        body.write(chunk)
                    parts = [("The upload", body)] if body.tell() else []
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, f"The upload broke off, or took more than {SECONDS} seconds.") from None
        if not parts:
            raise UserError("The request has no file. Send one as the body, or several as a multipart form.")
        yield Upload(parts, scan_id)
