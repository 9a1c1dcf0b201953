# The smallest task. With no image it runs directly on the host, and needs only a shell.
type: task
name: hello
commands:
  - echo "Hello from Berth! This is run $BERTH_RUN_NAME on $(uname -n)."
