type: volume
name: data
backend: aws
region: eu-west-1
availability_zone: eu-west-1a
size: 1.5TB
auto_cleanup_duration: 30d
tags: {team: vision}
