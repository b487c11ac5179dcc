from graphlib import TopologicalSorter

import grimp
import pytest


@pytest.mark.parametrize("package", ["oddlot.detectors", "oddlot.warehouse"])
def test_no_modules_import_each_other_even_inside_functions(package):
    graph = grimp.build_graph(package, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert any(imports.values())
    TopologicalSorter(imports).prepare()  # raises CycleError, which names the cycle
