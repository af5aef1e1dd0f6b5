"""Run notebooks through papermill, and publish them as pages."""
