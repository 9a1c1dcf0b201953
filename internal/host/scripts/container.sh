# Jobs with an image.

container_runs() { [ -n "$container" ] && [ "$(docker inspect -f '{{.State.Running}}' "$container")" = true ]; }
