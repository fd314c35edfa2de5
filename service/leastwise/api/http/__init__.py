"""HTTP/1.1 on a socket, as a protocol class for uvicorn."""
