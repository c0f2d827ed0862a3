# `dvc repro` runs the job. `faceguise params` lists every key with its default.
# The steps here are cut short, so that the demo runs all six methods in minutes.
seed: 0
variants: [glasses, mask]  # what to generate; `faceguise import` fills this in

faces:
  size: null  # side of each crop, in pixels; null takes a pretrained recogniser's, or else 64
  crop: box  # or aligned; none if the photos are face crops already
  detector: mtcnn  # needs no download; yunet finds far more masked faces

split:
  protocol: strict  # no model sees a tested person's real variants
  donors: 0.5  # share of people who teach the generators; the others are tested

methods:  # delete a block to switch its method off
  overlay: {}
  composite: {}
  cyclegan:
    preset: cpu
    steps: 400
  pix2pix:
    preset: cpu
    steps: 250
  mask_autoencoder:
    preset: cpu
    steps: 450
  dcgan:
    preset: cpu
    steps: 500

pool:
  per_photo: 2  # images of each variant from each plain photo

filter:
  least_edit: 10  # grey levels by which the variant's region must change
  judge: {steps: 300}

recogniser:
  model: cnn  # cnn is trained from scratch; embedder is pretrained FaceNet
  seeds: 2
  steps: 400

adapt:
  arm: null  # such as overlay-filtered: also tune a pretrained recogniser on its images, which takes minutes

recommendation:
  ship: null  # the arm that the final recogniser is fitted on; null takes the recommended one

quality:
  features: inception_v3.tv_in1k  # for FID and KID; pixels needs no download
  samples: 64

studies: {}  # a paper's experiment, added by `faceguise study NAME`
launcher: ""  # for several GPUs: torchrun --nproc-per-node auto --no-python

sweeps:
  composite:
    space:
      neighbours: {low: 4, high: 60, log: true}
      variety: {low: 0.0, high: 2.5}
  recogniser:
    objective: accuracy
    space:
      rate: {low: 0.001, high: 0.02, log: true}
      width: [8, 16, 24]
