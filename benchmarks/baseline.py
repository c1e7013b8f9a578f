"""What a researcher would run: a plain loop over Polyp-PVT's encoder, at 352 px in float32.

Only its time counts, so its weights are random and its decoder is a channel mean.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import timm
import torch

source, output = Path(sys.argv[1]), Path(sys.argv[2])
output.mkdir()
encoder = timm.create_model("pvt_v2_b2").eval()
with torch.inference_mode():
    for file in sorted(source.glob("*.jpg")):
        image = cv2.imread(str(file))
        tensor = torch.from_numpy(cv2.resize(image, (352, 352))).permute(2, 0, 1)[None] / 255
        logits = encoder.forward_features(tensor)[0, :8].mean(0).numpy()
        mask = cv2.resize(logits, image.shape[1::-1]) > 0
        cv2.imwrite(str(output / f"{file.stem}.png"), mask.astype(np.uint8) * 255)
