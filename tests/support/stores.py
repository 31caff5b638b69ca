"""Object stores on loopback, which fail on demand."""

import logging
import os
import threading
from contextlib import contextmanager

from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response


class Faulty:
    """Wraps a WSGI app. `fault(request)` may return a response to send in the app's place."""

    def __init__(self, app):
        self.app, self.requests, self.fault = app, [], None

    def __call__(self, environ, start_response):
        request = Request(environ, shallow=True)
        self.requests.append(request)
        response = self.fault and self.fault(request)
        return (response or self.app)(environ, start_response)

    def fail(self, when, code="AccessDenied", status=403, times=10**9):
        def fault(request):
            nonlocal times
            if times and when(request):
                times -= 1
                body = f"<Error><Code>{code}</Code><Message>injected</Message></Error>"
                return Response(body, status, content_type="application/xml")
            return None

        self.fault = fault


@contextmanager
def serving(app):
    """Yields the port."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
    thread.start()
    try:
        yield server.port
    finally:
        server.shutdown()
        server.server_close()


def s3_environment(port):
    """Dummy credentials, no look-up of cloud metadata, and no retries by botocore."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
