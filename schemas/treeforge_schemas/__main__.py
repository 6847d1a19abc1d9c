"""Print the JSON Schema of the model document."""

import json

from treeforge_schemas import Model

print(json.dumps(Model.model_json_schema(), indent=2))
