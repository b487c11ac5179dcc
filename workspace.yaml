load_from:
  - python_module:
      module_name: oddlot.pipelines.definitions
      location_name: oddlot
