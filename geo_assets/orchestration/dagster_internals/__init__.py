"""Wrap the private and undocumented parts of Dagster that geo-assets depends on.

Dagster may change any of them without notice, so other modules reach them only through this
package. The tests in `tests/integration/orchestration` show whether an upgrade is safe.
"""
