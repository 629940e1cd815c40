"""Small submissions, good and bad. `kaggle_verdicts.json` holds what Kaggle's harness made of each."""

from typing import NamedTuple

from tickgate_core.competitions import hull, jane_street, mitsui


class Case(NamedTuple):
    task: str
    cells: list[str]
    suffix: str
    cause: str | None  # part of the message with which `check` fails it, or None if it passes


SERVE = """\
if os.getenv("KAGGLE_IS_COMPETITION_RERUN"):
    server.serve()
else:
    server.run_local_gateway()
"""


def maker(competition, arguments, reply):
    module, name = competition.server

    def case(cause=None, body="pass", *, top="", listener="predict", end=SERVE, notebook=False, server=None):
        cells = [
            "import functools, os\nimport numpy as np, polars as pl\n"
            f"import kaggle_evaluation.{module}\nServer = kaggle_evaluation.{module}.{name}",
            f"calls = 0\ndef predict({arguments}):\n    global calls\n    calls += 1\n"
            f"    reply = {reply}\n    {body}\n    return reply",
            top,
            f"server = Server({listener})" if server is None else server,
            end,
        ]
        return Case(competition.name, cells, ".ipynb" if notebook else ".py", cause)

    return case


js = maker(
    jane_street.COMPETITION,
    "test, lags",
    'test.select("row_id", responder_6=0.01 * pl.col("feature_06").fill_null(0))',
)
ht = maker(hull.COMPETITION, "test", "0.5 + calls % 2")
mi = maker(
    mitsui.COMPETITION,
    "test, one, two, three, four",
    'pl.DataFrame({f"target_{i}": [(i + calls) % 424 / 1e3] for i in range(424)})',
)

WRAPPED = "inner = predict\n"
MODEL = (
    WRAPPED + "class Model:\n    def predict(self, *frames): return inner(*frames)\n    __call__ = predict\n"
)
FIT = "scale = None\ndef fit(history):\n    global scale\n    scale = 1.0\n"
SPAWN = "import multiprocessing\ncontext = multiprocessing.get_context('spawn')"
IN_POOL = "if calls == 1:\n        with context.Pool(1) as pool: pool.apply_async(abs, [1]).get(20)"
GO = "%%writefile go.py\n" + "\n".join(js().cells)
RESPONDER = "pl.col('responder_6')"

CASES = {
    # Jane Street: the listener and the server
    "plain": js(),
    "bound-method": js(top=MODEL, listener="Model().predict"),
    "decorated": js(top=WRAPPED + "@functools.wraps(inner)\ndef predict(*frames): return inner(*frames)"),
    "decorated-without-wraps": js(
        "named wrapper", top="def wrapper(*a): return predict(*a)", listener="wrapper"
    ),
    "other-name": js("named predict_batch", top="predict.__name__ = 'predict_batch'"),
    "callable-object": js("Model object", top=MODEL, listener="Model()"),
    "lambda": js("<lambda>", listener="lambda test, lags: predict(test, lags)"),
    "partial": js("partial object", listener="functools.partial(predict)"),
    "tuple-of-listeners": js("bare function", listener="(predict,)"),
    "two-listeners": js("bare function", listener="predict, print"),
    "listener-by-keyword": js("bare function", listener="endpoint_listeners=predict"),
    "takes-no-lags": js("takes (test, lags)", top=WRAPPED + "def predict(test): return inner(test, None)"),
    "never-serves": js("never calls serve()", end=""),
    "only-local-gateway": js("run_local_gateway()", end="server.run_local_gateway()"),
    "local-gateway-in-a-rerun": js(
        "run_local_gateway()", end=SERVE.replace("if os", "if not os"), notebook=True
    ),
    "serves-under-main-guard": js(end="if __name__ == '__main__':\n    server.serve()"),
    "bare-module-name": js(top="from jane_street_inference_server import JSInferenceServer as Server"),
    "bare-module-name-first": Case(
        "jane-street", ["import jane_street_inference_server", *js().cells], ".py", "kaggle_evaluation first"
    ),
    "abstract-server": js("abstract", top="Server = kaggle_evaluation.core.templates.InferenceServer"),
    "raises-while-loading": js("ZeroDivisionError", top="1 / 0"),
    "exits-while-loading": js("exited without serving", top="raise SystemExit"),
    "spawns-and-serves-unguarded": js("hang in serve()", IN_POOL, top=SPAWN),
    # What only tickgate offers
    "needs-fit": js(
        "nothing there calls fit", f"reply = reply.with_columns({RESPONDER} * float(scale))", top=FIT
    ),
    "untrained-without-fit": js("nothing there calls fit", top=FIT),
    "calls-its-own-fit": js(None, "assert scale", top=FIT + "fit(None)"),
    "imports-tickgate": js("imports tickgate", top="import tickgate"),
    "calls-current-lags": js("imports tickgate", "__import__('tickgate').current_lags()"),
    "tickgate-is-optional": js(top="try:\n    import tickgate\nexcept ImportError:\n    pass"),
    # Notebooks
    "notebook": js(top="%%time\n!echo hello\nfound = !ls", notebook=True),
    "notebook-never-serves": js("never calls serve()", server="", end="", notebook=True),
    "notebook-unknown-magic": js("%nonsense", top="%nonsense", notebook=True),
    "notebook-starts-a-script": js(top=GO, server="", end="!python go.py", notebook=True),
    # Replies
    "pandas": js(None, "reply = reply.to_pandas()"),
    "polars-then-pandas": js("pandas", "if calls > 1: reply = reply.to_pandas()"),
    "types-change": js(None, f"if calls % 2: reply = reply.with_columns({RESPONDER}.cast(pl.Float64))"),
    "column-order-changes": js("order", "if calls > 1: reply = reply.select('responder_6', 'row_id')"),
    "columns-always-swapped": js(None, "reply = reply.select('responder_6', 'row_id')"),
    "float-ids": js(None, "reply = reply.cast({'row_id': pl.Float64})"),
    "a-row-short": js("row", "reply = reply[1:]"),
    "rows-reversed": js("row_id", "reply = reply.reverse()"),
    "returns-none": js("None", "reply = None"),
    "returns-lazy-frame": js("LazyFrame", "reply = reply.lazy()"),
    "reads-lags-on-every-batch": js("NoneType", "lags.height"),
    "nan": js("NaN", "reply = reply.with_columns(responder_6=np.nan)"),
    "extra-column": js("column", "reply = reply.with_columns(extra=1)"),
    # Hull
    "hull-float": ht(),
    "hull-float64": ht(None, "reply = np.float64(reply)"),
    "hull-float32": ht("float32", "reply = np.float32(reply)"),
    "hull-int-then-float": ht("int", "if calls == 1: reply = 0"),
    "hull-float-then-int": ht(None, "if calls == 2: reply = 1"),
    "hull-list": ht("list", "reply = [reply]"),
    "hull-polars-series": ht("Series", "reply = pl.Series([reply])"),
    "hull-frame": ht(None, "reply = pl.DataFrame({'prediction': [reply]})"),
    "hull-float-then-frame": ht(
        "later a polars frame", "if calls > 1: reply = pl.DataFrame({'prediction': [reply]})"
    ),
    "hull-bound-method": ht("method object", top=MODEL, listener="Model().predict"),
    "hull-out-of-range": ht("2", "reply = 2.5"),
    # MITSUI
    "mitsui-polars": mi(),
    "mitsui-bound-method": mi(None, "reply = reply.to_pandas()", top=MODEL, listener="Model().predict"),
    "mitsui-with-date": mi("date_id", "reply = reply.with_columns(test['date_id'])"),
    "mitsui-a-column-short": mi("target_0", "reply = reply.drop('target_0')"),
    "mitsui-two-rows": mi("row", "reply = pl.concat([reply, reply])"),
    "mitsui-polars-then-pandas": mi("pandas", "if calls > 1: reply = reply.to_pandas()"),
    "mitsui-wrong-order": mi("order", "reply = reply.select(reply.columns[::-1])"),
}
