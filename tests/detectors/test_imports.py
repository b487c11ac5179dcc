from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_even_inside_functions():
    graph = grimp.build_graph("oddlot.detectors", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "oddlot.detectors.core.point" in imports["oddlot.detectors.gaussian"]
    TopologicalSorter(imports).prepare()  # raises CycleError, which names the cycle
