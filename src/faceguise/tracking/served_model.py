"""A faceguise ONNX file as an MLflow model. It is saved as source, so it needs no pickle and no faceguise."""

import json

import numpy as np
import onnxruntime
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext


class OnnxFaces(PythonModel):
    _skip_type_hint_validation = True

    def load_context(self, context: PythonModelContext) -> None:
        self.session = onnxruntime.InferenceSession(context.artifacts["onnx"], providers=["CPUExecutionProvider"])
        self.about = json.loads(self.session.get_modelmeta().custom_metadata_map.get("faceguise", "{}"))
        self.settings = context.model_config

    # With type hints, MLflow would try to derive a signature, and warn that it can't. Ours is given explicitly.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        """From uint8 face crops to painted crops and their alpha, or to embeddings."""
        if not self.about:
            return {"embedding": np.stack([self._embed_by_other_tool(image) for image in np.asarray(model_input)])}
        inputs = {"image": np.asarray(model_input, np.uint8)}
        if params and "variant" in params:
            names, count = self.about["people"] or self.about["variants"], len(inputs["image"])
            if params["variant"] not in names:
                raise ValueError(f"variant must be one of {names}")
            inputs["variant"] = np.full(count, names.index(params["variant"]), np.int64)
            random = np.random.default_rng(params["seed"])
            inputs["style"] = random.standard_normal((count, self.about["style_size"]), np.float32)
        outputs = self.session.get_outputs()
        return {output.name: value for output, value in zip(outputs, self.session.run(None, inputs), strict=True)}

    def _embed_by_other_tool(self, image: np.ndarray) -> np.ndarray:
        (wanted,) = self.session.get_inputs()
        image = image[..., ::-1] if self.settings["channels"] == "bgr" else image
        image = (image.astype(np.float32) - self.settings["mean"]) / self.settings["deviation"]
        image = image.transpose(2, 0, 1) if wanted.shape[1] == 3 else image
        vector = self.session.run(None, {wanted.name: np.ascontiguousarray(image[None])})[0].ravel()
        return vector / max(np.linalg.norm(vector), np.float32(1e-12))


set_model(OnnxFaces())
