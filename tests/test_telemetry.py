import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from rawrag.errors import InputError


def test_calls_are_measured_without_their_text(memory):
    exporter, reader, tracing = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(tracing)
    metrics.set_meter_provider(MeterProvider([reader]))

    def collected():
        [resource] = reader.get_metrics_data().resource_metrics
        return {metric.name: metric.data.data_points for scope in resource.scope_metrics for metric in scope.metrics}

    user = {"user_id": "zebra@example.com"}
    memory.add([{"role": "user", "content": "My zebra is called Ziggy."}], **user, session_id="zebra", embed=False)
    assert {point.attributes["rawrag.store"]: point.value for point in collected()["rawrag.waiting"]}[
        memory.store_name
    ] == 1
    context = memory.recall("What is my zebra called?", **user, min_score=0)
    memory.consolidate()
    with pytest.raises(InputError, match="zebra"):
        memory.forget(**user, zebra=True)
    memory.forget(**user)
    spans, points = exporter.get_finished_spans(), collected()
    memory.conversation(**user).prompt([{"role": "user", "content": "Where is my zebra?"}])
    *_, recall, prompt = exporter.get_finished_spans()
    assert (recall.name, prompt.name, recall.parent) == ("rawrag.recall", "rawrag.prompt", prompt.context)
    exporter.shutdown()  # an SDK can't be taken away again

    assert [dict(span.attributes) for span in spans] == [
        {"rawrag.operation": "add", "rawrag.messages": 1},
        {"rawrag.operation": "recall", "rawrag.tokens": context.tokens, "rawrag.hits": 1},
        {"rawrag.operation": "consolidate", "rawrag.messages": 0},
        {"rawrag.operation": "forget", "error.type": "InputError"},
        {"rawrag.operation": "forget", "rawrag.messages": 1},
    ]
    assert (len(points["rawrag.duration"]), points["rawrag.tokens"][0].sum) == (5, context.tokens)
    assert "zebra" not in "".join([reader.get_metrics_data().to_json(), *(span.to_json() for span in spans)])
