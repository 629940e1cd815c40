"""`make lint` checks the direction of imports between packages. This checks single modules."""

from graphlib import TopologicalSorter

import grimp

PACKAGES = ["tickgate", "tickgate_gateway", "tickgate_server", "tickgate_core", "tickgate_protos"]


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)  # imports in functions and for typing count too
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # a CycleError names the modules
    assert order.index("tickgate_core.task") < order.index("tickgate_gateway.replay")
