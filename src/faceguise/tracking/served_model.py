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
        self.takes = context.model_config  # what an embedder's input is like

    # With type hints, MLflow would try to derive a signature, and warn that it can't. Ours is given explicitly.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        """From uint8 face crops to painted crops and their alpha, or to embeddings."""
        if self.takes:
            return {"embedding": np.stack([self._embed(image) for image in np.asarray(model_input)])}
        images, names = np.asarray(model_input, np.uint8), self.about["people"] or self.about["variants"]
        if params["variant"] not in names:
            raise ValueError(f"variant must be one of {names}")
        random = np.random.default_rng(params["seed"])
        inputs = {
            "image": images,
            "variant": np.full(len(images), names.index(params["variant"]), np.int64),
            "style": random.standard_normal((len(images), self.about["style_size"]), np.float32),
        }
        outputs = self.session.get_outputs()
        return {output.name: value for output, value in zip(outputs, self.session.run(None, inputs), strict=True)}

    def _embed(self, crop: np.ndarray) -> np.ndarray:
        takes = self.takes
        top, left = (len(crop) - takes["height"]) // 2, (len(crop) - takes["width"]) // 2
        image = crop[top : top + takes["height"], left : left + takes["width"], :: -1 if takes["bgr"] else 1]
        image = (image.astype(np.float32) - takes["mean"]) / takes["deviation"]
        image = image.transpose(2, 0, 1) if takes["channels_first"] else image
        batch = np.stack([image] * takes["batch"]).astype(takes["dtype"])
        vector = self.session.run(None, {self.session.get_inputs()[0].name: batch})[0][0].ravel().astype(np.float32)
        return vector / max(np.linalg.norm(vector), np.float32(1e-12))


set_model(OnnxFaces())
