"""Run exported files on rows, as an application would. Each target's module has `run(model, path, cells, ...)`."""
