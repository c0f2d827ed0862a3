# `dvc repro` runs the job. `faceguise params` lists every key with its default.
seed: 0
variants: [mask, sunglasses]  # what to generate; `faceguise import` fills this in

faces:
  size: null  # side of each crop, in pixels; null takes a pretrained recogniser's, or else 64
  crop: box  # or aligned; none if the photos are face crops already
  detector: yunet  # or scrfd, an ONNX file, or mtcnn, which needs no download

split:
  protocol: strict  # no model sees a tested person's real variants
  donors: 0.5  # share of people who teach the generators; the others are tested

methods:  # also cyclegan, pix2pix, mask_autoencoder, dcgan and external
  overlay: {}  # drawn from landmarks, with no training
  composite:
    worn_as: {}  # cuts masks, glasses, hats and beards out of examples. Other names need a hint, such as helmet: cap
    steps: null  # for what it repaints instead, such as smiles: 2000 or more, two minutes at 64 px

pool:
  per_photo: 4  # images of each variant from each plain photo

filter:
  least_edit: 10  # grey levels by which the variant's region must change

recogniser:
  model: cnn  # cnn is trained from scratch; embedder is pretrained, and `embedder: {source: ...}` names it
  seeds: 3

adapt:
  arm: null  # such as overlay-filtered: also tune a pretrained recogniser on its images, which takes minutes

recommendation:
  ship: null  # the arm that the final recogniser is fitted on; null takes the recommended one

quality:
  features: inception_v3.tv_in1k  # for FID and KID; pixels needs no download

studies: {}  # a paper's experiment, added by `faceguise study NAME`
launcher: ""  # for several GPUs: torchrun --nproc-per-node auto --no-python

sweeps:
  composite:
    space:  # the first two shape cut-outs, and the others what is repainted
      neighbours: {low: 4, high: 60, log: true}
      variety: {low: 0.0, high: 2.5}
      rate: {low: 0.0005, high: 0.005, log: true}
      adversarial_weight: {low: 0.03, high: 1.0, log: true}
      style_noise: {low: 0.1, high: 0.8}
