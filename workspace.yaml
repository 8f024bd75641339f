load_from:
  - python_module:
      module_name: geo_assets.definitions
      location_name: geo-assets
