# Every setting is in params.yaml. A stage depends on its file in work/code, which changes with the installed code.
stages:
  code:
    desc: Version the photos, and note which code and model files the other stages depend on
    cmd: faceguise stage code
    always_changed: true
    outs:
      - work/code: {cache: false}

  prepare:
    desc: Find the faces, drop duplicates, and split the people
    cmd: faceguise stage prepare
    deps: [data, work/code/prepare]
    params: [faces, split]
    outs: [work/faces]

  check:
    desc: Stop a run that can't work, before any training
    cmd: faceguise stage check
    deps: [work/faces, work/code]
    params:
      - params.yaml:
    outs:
      - work/checked: {cache: false}

  train:
    foreach: ${methods}
    do:
      cmd: ${launcher} faceguise stage train ${key}
      deps: [work/faces, work/checked, work/code/train, "work/code/method-${key}"]
      params: [seed, variants, quality, "methods.${key}"]
      outs: ["work/generators/${key}"]

  pool:
    foreach: ${methods}
    do:
      cmd: ${launcher} faceguise stage pool ${key}
      deps: [work/faces, "work/generators/${key}", work/code/pool, "work/code/method-${key}"]
      params: [seed, variants, pool, "methods.${key}"]
      outs: ["work/pools/${key}"]

  filter:
    foreach: ${methods}
    do:
      cmd: faceguise stage filter ${key}
      deps: [work/faces, "work/pools/${key}", work/code/filter]
      params: [seed, filter, quality]
      outs: ["work/filtered/${key}"]

  controls:
    desc: Score the arms that need no generator
    cmd: faceguise stage recognise controls
    deps: [work/faces, work/checked, work/code/recognise]
    params: [seed, variants, recogniser]
    outs: [work/arms/controls]

  recognise:
    foreach: ${methods}
    do:
      cmd: faceguise stage recognise ${key}
      deps: [work/faces, "work/pools/${key}", "work/filtered/${key}", work/code/recognise, "work/code/verdicts-${key}"]
      params: [seed, recogniser]
      outs: ["work/arms/${key}"]

  adapt:
    desc: Tune a pretrained recogniser on a pool and on flat patches, if adapt.arm asks for it
    cmd: faceguise stage adapt
    deps: [work/faces, work/pools, work/filtered, work/code/adapt]
    params: [seed, variants, recogniser]
    outs: [work/arms/adapted]

  study:
    foreach: ${studies}
    do:
      cmd: faceguise stage study ${key}
      deps:
        - work/faces
        - work/generators/${key}
        - work/pools/${key}
        - work/filtered/${key}
        - work/code/study
        - work/code/study-${key}
        - work/code/verdicts-${key}
      params: [seed, quality, "studies.${key}"]
      outs: ["work/studies/${key}"]

  final:
    desc: Fit the recommended recipe on everyone
    cmd: faceguise stage final
    deps: [work/faces, work/arms, work/pools, work/filtered, work/code/final]
    params: [seed, variants, methods, recogniser]
    outs: [work/recogniser]

  report:
    cmd: faceguise stage report
    deps: [work/faces, work/generators, work/filtered, work/arms, work/code/report]
    params: [variants, methods]
    outs:
      - reports/index.html: {cache: false}
      - reports/arms.csv
      - reports/validation.csv
    metrics: [reports/metrics.json]

  register:
    desc: Log every run to MLflow, and promote the generators that earn it
    cmd: faceguise stage register
    always_changed: true
    deps: [reports/metrics.json, work/recogniser, work/studies]

plots:
  - reports/arms.csv: {template: bar_horizontal, x: accuracy, y: arm, title: Accuracy on test people}
  - reports/validation.csv: {template: scatter, x: step, y: kid, title: KID on validation people}
