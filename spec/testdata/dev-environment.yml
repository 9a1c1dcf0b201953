type: dev-environment
docker: true
ide: cursor
init: [make]
inactivity_duration: 2h
repos: [{local_path: ., upload: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef}]
