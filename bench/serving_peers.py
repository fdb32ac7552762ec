"""One process of a peer: a SavedModel under TensorFlow, behind uvicorn or grpcio. Several may share a port.

Each does the least that answers the benchmark's requests, and calls TensorFlow in its fastest way, which is also
TensorFlow Serving's: a session's callable. With --usual, it calls the signature as TensorFlow's guide does.
"""

import argparse
import asyncio
import gc
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

HOST = "127.0.0.1"

Predict = Callable[[np.ndarray], np.ndarray]


def load(folder: str, threads: int) -> Predict:
    from tensorflow.core.protobuf.config_pb2 import CallableOptions

    # With -1 the ops run on the calling thread, which saves two hand-overs a call.
    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=threads, inter_op_parallelism_threads=-1)
    session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
    with session.graph.as_default():
        signature = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def["serving_default"]
    x, y = signature.inputs["x"], signature.outputs["y"]
    call = session._make_callable_from_options(CallableOptions(feed=[x.name], fetch=[y.name]))
    call(np.zeros([max(axis.size, 1) for axis in x.tensor_shape.dim], "float32"))
    return lambda rows: call(rows)[0]


def load_as_usual(folder: str) -> Predict:
    loaded = tf.saved_model.load(folder)
    return lambda rows: loaded.signatures["serving_default"](x=tf.constant(rows))["y"].numpy()


def serve_rest(predict: Predict, port: int) -> None:
    import orjson
    import uvicorn

    async def application(scope: dict, receive: Callable, send: Callable) -> None:
        parts = [await receive()]
        while parts[-1].get("more_body"):
            parts.append(await receive())
        if parts[-1]["type"] == "http.disconnect":
            return
        rows = np.array(orjson.loads(b"".join([part["body"] for part in parts]))["instances"], "float32")
        body = orjson.dumps({"predictions": predict(rows)}, option=orjson.OPT_SERIALIZE_NUMPY)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    extras = dict.fromkeys(["access_log", "proxy_headers", "server_header", "date_header"], False)
    config = uvicorn.Config(
        application, loop="uvloop", http="httptools", ws="none", lifespan="off", log_level="warning", **extras
    )
    uvicorn.Server(config).run([socket.create_server((HOST, port), reuse_port=True)])


def serve_grpc(predict: Predict, port: int, handlers: int) -> None:
    import grpc
    import uvloop
    from tensorflow_serving.apis import predict_pb2
    from tensorflow_serving.apis import prediction_service_pb2_grpc as service

    def answer(request: predict_pb2.PredictRequest) -> predict_pb2.PredictResponse:
        x, response = request.inputs["x"], predict_pb2.PredictResponse()
        result = predict(np.frombuffer(x.tensor_content, "float32").reshape([axis.size for axis in x.tensor_shape.dim]))
        y = response.outputs["y"]
        y.dtype, y.tensor_content = x.dtype, result.tobytes()
        for size in result.shape:
            y.tensor_shape.dim.add(size=size)
        return response

    class OnThreads(service.PredictionServiceServicer):
        def Predict(self, request: object, context: object) -> object:
            return answer(request)

    class OnLoop(service.PredictionServiceServicer):
        async def Predict(self, request: object, context: object) -> object:
            return answer(request)

    def set_up(server: object, servicer: object) -> object:
        service.add_PredictionServiceServicer_to_server(servicer, server)
        server.add_insecure_port(f"{HOST}:{port}")
        return server

    async def serve_on_loop() -> None:
        server = set_up(grpc.aio.server(), OnLoop())
        await server.start()
        await asyncio.Future()

    if not handlers:
        uvloop.run(serve_on_loop())
    server = set_up(grpc.server(ThreadPoolExecutor(handlers)), OnThreads())
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", choices=["REST", "gRPC"])
    parser.add_argument("folder")
    parser.add_argument("port", type=int)
    parser.add_argument("threads", type=int, help="of one op")
    parser.add_argument("handlers", type=int, help="grpcio's threads, or 0 for its asyncio server")
    parser.add_argument("--usual", action="store_true")
    asked = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(asked.threads)
    model = load_as_usual(asked.folder) if asked.usual else load(asked.folder, asked.threads)
    # An image in JSON is 50,000 lists, and the collector would go through all of TensorFlow's objects for each image.
    gc.freeze()
    gc.set_threshold(200_000)
    if asked.protocol == "REST":
        serve_rest(model, asked.port)
    else:
        serve_grpc(model, asked.port, asked.handlers)
