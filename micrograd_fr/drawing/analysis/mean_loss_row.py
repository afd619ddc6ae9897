"""The graph of one row of a `mean_loss`, which keeps no graph itself."""

from micrograd_fr.engine.graph import compute_checked_gradients
from micrograd_fr.engine.origin import get_call_token
from micrograd_fr.engine.value import Value
from micrograd_fr.engine.variadic import make_first_order_operation, make_variadic_node
from micrograd_fr.training.batch_rows import BatchRows

from .source_graph import SourceGraph

WHOLE_LOSS = make_first_order_operation("whole loss", "This node exists only in a drawing.")


def find_batch_rows(source: SourceGraph) -> dict[Value, BatchRows]:
    """Return the `mean_loss` nodes of `source`, each with the record of its rows."""
    tokens = ((node, get_call_token(node)) for node in source.order if node.op == "mean_loss")
    return {node: token for node, token in tokens if isinstance(token, BatchRows)}


def build_row_graph(
    source: SourceGraph, mean_loss: Value, row_loss: Value, row_count: int
) -> SourceGraph:
    """Return the graph of `row_loss`, in which each node has the gradient that it has in `source`.

    One last node replaces the other rows, and whatever follows `mean_loss` in `source`.
    """
    scale = source.gradient(mean_loss)
    row_grads = compute_checked_gradients(row_loss, checked=())
    row_scale = (1.0 if scale is None else scale) / row_count
    weights = [weight for weight in mean_loss.parents if weight in row_grads]
    weight_grads = {weight: source.gradient(weight) for weight in weights}
    other_contributions = [(weight_grads[x] or 0.0) - row_scale * row_grads[x] for x in weights]
    original_root = source.roots[-1]
    root = make_variadic_node(
        WHOLE_LOSS, original_root.data, (row_loss, *weights), [row_scale, *other_contributions]
    )
    root.label = original_root.label

    grads = {node: row_scale * grad for node, grad in row_grads.items()} | weight_grads
    grads[root] = 1.0
    row_graph = SourceGraph(root, "draw")
    row_graph.gradient = (lambda _: None) if scale is None else grads.get
    return row_graph
