# Copy this to .gitlab-ci.yml, and set the variables TRIBUNAL_REPOSITORY (a URL to clone) and TRIBUNAL_TAG.
default:
  image: rust:1.95-bookworm

stages: [build, check, report]

tribunal:
  stage: build
  cache:
    key: tribunal-program-$TRIBUNAL_TAG
    paths: [.tribunal/]
  script:
    - |
      if [ ! -x .tribunal/bin/tribunal ]; then
        apt-get update && apt-get install -y python3-pip
        git clone --depth 1 --branch "$TRIBUNAL_TAG" "$TRIBUNAL_REPOSITORY" /tmp/tribunal
        (cd /tmp/tribunal && cargo install --locked --path driver --root "$CI_PROJECT_DIR/.tribunal")
      fi
  artifacts:
    paths: [.tribunal/bin/tribunal]
    expire_in: 1 day

check:
  stage: check
  parallel: 3
  cache:
    key: tribunal-evidence-$CI_NODE_INDEX
    paths: [.tribunal-evidence/]
    when: always
  script:
    # Only evidence may carry over from an earlier run: a results file would be believed.
    - rm -f results-*.jsonl
    - >
      .tribunal/bin/tribunal suite models --model-timeout 120 --cache .tribunal-evidence
      --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --results "results-$CI_NODE_INDEX.jsonl"
  artifacts:
    when: always
    paths: [results-*.jsonl]

report:
  stage: report
  when: always
  script:
    - .tribunal/bin/tribunal suite merge results-*.jsonl --junit junit.xml --html tribunal.html
  artifacts:
    when: always
    paths: [tribunal.html]
    expose_as: Tribunal report
    reports:
      junit: junit.xml
