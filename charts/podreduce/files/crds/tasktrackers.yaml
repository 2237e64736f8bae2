# Generated from the models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tasktrackers.podreduce.io
spec:
  group: podreduce.io
  scope: Namespaced
  names:
    kind: TaskTracker
    plural: tasktrackers
    singular: tasktracker
    shortNames:
    - tt
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Slots
      type: integer
      jsonPath: .status.slots
      priority: 0
    - name: Free
      type: integer
      jsonPath: .status.freeSlots
      priority: 0
    - name: Heartbeat
      type: integer
      jsonPath: .status.heartbeat
      priority: 0
    - name: Retired
      type: boolean
      jsonPath: .spec.retired
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Attempts
      type: string
      jsonPath: .spec.attempts
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: One worker pod's assignments and reports. podreduce creates and deletes these itself.
        required:
        - spec
        properties:
          spec:
            type: object
            description: All that a worker should be doing. Any orders may be skipped or repeated.
            properties:
              serial:
                type: integer
                description: Grows with every change.
              worker:
                type: integer
                description: The worker's number in its job.
              round:
                type: integer
              partitions:
                type: integer
                description: Of the round's map outputs. 0 if it has no shuffle.
              attempts:
                type: string
                description: The attempts to run, in order, with spaces between. Any other is stopped.
              distant:
                type: object
                description: The locality of those map attempts that aren't on a node with their split.
                additionalProperties:
                  type: string
                  enum:
                  - inputRecords
                  - badRecords
                  - localBytes
                  - remoteBytes
                  - inputBytes
                  - intermediateRecordsRead
                  - intermediateBytesRead
                  - intermediateRecordsWritten
                  - intermediateBytesWritten
                  - spilledBytes
                  - shuffleRecordsWritten
                  - shuffleRecordsRead
                  - shuffleBytes
                  - outputRecords
                  - outputBytes
                  - stagedFiles
                  - nodeLocal
                  - rackLocal
                  - offRack
              briefing:
                type: object
                description: What an attempt needs to know, beyond its name and the job's spec.
                properties:
                  plan:
                    type: integer
                    description: The number of this round's accepted plan attempt, once there is one.
                  outputs:
                    type: array
                    description: The paths of the job's outputs, once its first plan is accepted.
                    items:
                      type: string
                  commitId:
                    type: string
                    description: Names the job's commit, if that isn't the job's uid.
                  previous:
                    type: object
                    description: For plan tasks after the first, and for the commit.
                    required:
                    - round
                    - plan
                    properties:
                      round:
                        type: integer
                      plan:
                        type: integer
                        description: The number of the round's accepted plan attempt.
                      maps:
                        type: string
                        description: The accepted map attempts, as ranges.
                      reduces:
                        type: string
                        description: The accepted reduce attempts, as ranges. Empty for a map-only round.
                      totals:
                        type: object
                        properties:
                          stats:
                            type: object
                            additionalProperties:
                              type: integer
                          counters:
                            type: object
                            maxProperties: 120
                            additionalProperties:
                              type: integer
                  history:
                    type: string
                    description: 'For the commit: the job''s history as JSON, compressed with zlib, in
                      base64.'
                  failedAttempt:
                    type: string
                    description: 'For an abort: the attempt that failed the job.'
                  mayHaveCommitted:
                    type: boolean
                    description: 'For an abort: a commit was begun, by this version or an earlier one.'
                  localDatanodes:
                    type: array
                    description: Addresses of the datanodes on the worker's node.
                    items:
                      type: string
                  rackDatanodes:
                    type: array
                    description: Addresses of the other datanodes in its rack.
                    items:
                      type: string
              sources:
                type: string
                description: 'Where the map outputs are, with spaces between: `host:port`, or a `staged_source`.'
              maps:
                type: object
                description: The map outputs that the worker may serve.
                properties:
                  attempts:
                    type: string
                    description: Task and attempt numbers, as ranges.
                  totals:
                    type: object
                    properties:
                      stats:
                        type: object
                        additionalProperties:
                          type: integer
                      counters:
                        type: object
                        maxProperties: 120
                        additionalProperties:
                          type: integer
                  digest:
                    type: integer
                    description: For maps, the sum of their digests. For reducers, the digest of what
                      each one read.
              stores:
                type: boolean
                description: The worker also copies them to staging, so that they outlive it.
              handovers:
                type: integer
                description: 'Of a retired worker: the number of files in staging that hold its `maps`.'
              reduces:
                type: object
                description: A worker's accepted attempts of one kind, in the current round.
                properties:
                  attempts:
                    type: string
                    description: Task and attempt numbers, as ranges.
                  totals:
                    type: object
                    properties:
                      stats:
                        type: object
                        additionalProperties:
                          type: integer
                      counters:
                        type: object
                        maxProperties: 120
                        additionalProperties:
                          type: integer
                  digest:
                    type: integer
                    description: For maps, the sum of their digests. For reducers, the digest of what
                      each one read.
              usage:
                type: object
                properties:
                  workerSeconds:
                    type: number
                    description: The total time that the pods have been on nodes.
                    minimum: 0
                  cpuSecondsReserved:
                    type: number
                    description: Their requests of CPU, times their time on a node. Sidecars are included.
                    minimum: 0
                  cpuSecondsUsed:
                    type: number
                    description: CPU time used by all processes in the worker containers.
                    minimum: 0
                  memoryByteSecondsReserved:
                    type: number
                    description: Their requests of memory, times their time on a node.
                    minimum: 0
                  memoryByteSecondsUsed:
                    type: number
                    description: The worker containers' resident memory, summed over time.
                    minimum: 0
                  peakSlotMemory:
                    type: number
                    description: The most bytes that one slot has held, with the commands that it started.
                    minimum: 0
                  peakWorkerMemory:
                    type: number
                    description: The most bytes that one worker container has held.
                    minimum: 0
              heartbeatSeconds:
                type: number
              preferredNode:
                type: string
                description: The node that the pod was asked to run on.
              leaving:
                type: boolean
                description: The JobTracker knows that the pod is ending, and gives it no more tasks.
              eviction:
                type: string
                description: The cluster's reason for that, once it has given one.
              retired:
                type: boolean
                description: The worker was released or declared dead. Nothing that it says counts any
                  more.
          status:
            type: object
            description: A worker's whole state. Any report may be lost or repeated.
            required:
            - heartbeat
            - slots
            - address
            properties:
              heartbeat:
                type: integer
                description: Grows with every report.
                minimum: 0
              slots:
                type: integer
                description: How many attempts the worker runs at once.
                minimum: 1
                maximum: 256
              freeSlots:
                type: integer
                minimum: 0
                maximum: 256
              address:
                type: string
                description: '`host:port` of its shuffle server.'
                pattern: ^[0-9a-f.:\[\]]+$
                maxLength: 64
              running:
                type: array
                maxItems: 256
                items:
                  type: object
                  description: An attempt that is running.
                  required:
                  - attempt
                  - slot
                  properties:
                    attempt:
                      type: string
                      minLength: 1
                      maxLength: 253
                    slot:
                      type: integer
                      minimum: 0
                    phase:
                      type: string
                      enum:
                      - start
                      - map
                      - copy
                      - merge
                      - reduce
                    fraction:
                      type: number
                      minimum: 0
                      maximum: 1
                    seconds:
                      type: number
                      minimum: 0
                      maximum: 1000000000.0
                    status:
                      type: string
                      description: What the job's code last said of itself.
                      maxLength: 200
                    file:
                      type: string
                      description: The input file that a map is reading.
                      maxLength: 300
              results:
                type: array
                maxItems: 512
                items:
                  type: object
                  description: An attempt that has ended. It is reported until the orders no longer name
                    it.
                  required:
                  - attempt
                  properties:
                    attempt:
                      type: string
                      minLength: 1
                      maxLength: 253
                    slot:
                      type: integer
                      minimum: 0
                    seconds:
                      type: number
                      minimum: 0
                      maximum: 1000000000.0
                    age:
                      type: number
                      description: Seconds since it ended.
                      minimum: 0
                      maximum: 1000000000.0
                    status:
                      type: string
                      description: This and `file` are what its progress showed for the longest. Quick
                        attempts have neither.
                      maxLength: 200
                    file:
                      type: string
                      maxLength: 300
                    outcome:
                      type: object
                      description: What a task returns.
                      properties:
                        totals:
                          type: object
                          properties:
                            stats:
                              type: object
                              additionalProperties:
                                type: integer
                            counters:
                              type: object
                              maxProperties: 120
                              additionalProperties:
                                type: integer
                        digest:
                          type: integer
                          description: Of a map's output. A reducer gives the sum, modulo 2**63, for the
                            maps that it read.
                          minimum: 0
                        shape:
                          type: object
                          description: From a plan task.
                          required:
                          - step
                          - maps
                          - reduces
                          properties:
                            step:
                              type: integer
                              minimum: 0
                              maximum: 1000
                            strategy:
                              type: string
                              description: What the plan chose from the data's sizes, such as to broadcast
                                one side of a join.
                              maxLength: 200
                            maps:
                              type: integer
                              minimum: 0
                              maximum: 250000
                            reduces:
                              type: integer
                              minimum: 0
                              maximum: 250000
                            inputBytes:
                              type: integer
                            last:
                              type: boolean
                              description: The commit follows this round.
                            onlyRewrites:
                              type: boolean
                              description: The step has run already. The round merges or widens the parts
                                of its output.
                            onlyCommits:
                              type: boolean
                              description: Every step has finished, so the round has no tasks.
                        outputs:
                          type: array
                          description: 'From the first plan task: the paths that the job has claimed.'
                          maxItems: 32
                          items:
                            type: string
                            minLength: 1
                            maxLength: 4096
                        commitId:
                          type: string
                          description: From the first plan task, if the job goes on with an earlier run's
                            commit.
                          maxLength: 64
                        steps:
                          type: array
                          description: From the first plan task.
                          maxItems: 256
                          items:
                            type: object
                            required:
                            - name
                            properties:
                              name:
                                type: string
                                description: The step's name.
                                maxLength: 300
                              inputs:
                                type: array
                                description: The paths of the first few files and tables that it reads.
                                maxItems: 8
                                items:
                                  type: string
                                  maxLength: 300
                              after:
                                type: array
                                description: The steps whose results it reads, as indexes into this list.
                                maxItems: 256
                                items:
                                  type: integer
                              output:
                                type: string
                                description: The path that it writes, if it has an output.
                                maxLength: 300
                        kept:
                          type: array
                          description: 'From a plan task: the steps that it passed over, as an earlier
                            run had finished them. Its `totals` are theirs.'
                          maxItems: 256
                          items:
                            type: integer
                        skipped:
                          type: object
                          description: 'From a plan task: the steps that need no tasks of their own, each
                            with its strategy.'
                          maxProperties: 256
                          additionalProperties:
                            type: string
                            maxLength: 200
                        page:
                          type: object
                          description: From a locate task. A plan task gives the first page.
                          properties:
                            datanodes:
                              type: array
                              maxItems: 6000
                              items:
                                type: object
                                required:
                                - address
                                properties:
                                  address:
                                    type: string
                                    description: Its `ipAddr`, as the NameNode gives it.
                                    minLength: 1
                                    maxLength: 253
                                  host:
                                    type: string
                                    maxLength: 253
                                  rack:
                                    type: string
                                    maxLength: 253
                            splits:
                              type: string
                              description: '`size:replica:replica` for each split, with spaces between.
                                Replicas index `datanodes`.'
                              pattern: '^[0-9: ]*$'
                              maxLength: 128000
                        warning:
                          type: string
                          description: 'From a plan task: something about the result that the job''s owner
                            must know.'
                          maxLength: 1000
                        hotKey:
                          type: object
                          description: From a reduce task.
                          required:
                          - key
                          - records
                          - seconds
                          properties:
                            key:
                              type: string
                              description: The key, as Python would print it.
                              maxLength: 200
                            records:
                              type: integer
                              description: How many of the shuffled records had this key.
                              minimum: 0
                            seconds:
                              type: number
                              description: How long its reducer spent on them.
                              minimum: 0
                              maximum: 1000000000.0
                        badRecord:
                          type: string
                          description: The error and the place of the first record that the task set aside.
                          maxLength: 1000
                        failedTask:
                          type: object
                          description: From an abort task.
                          required:
                          - step
                          properties:
                            step:
                              type: string
                              description: Its step's name.
                              maxLength: 300
                            split:
                              type: string
                              description: What a map task read of the job's inputs, compressed. Internal.
                              maxLength: 24000
                        committed:
                          type: boolean
                          description: 'From an abort or reset task: the commit had finished, though no
                            attempt of it said so.'
                        datanodeBytes:
                          type: object
                          description: Input bytes by the address of the datanode that served them.
                          maxProperties: 64
                          additionalProperties:
                            type: integer
                    failure:
                      type: object
                      required:
                      - message
                      properties:
                        message:
                          type: string
                          maxLength: 6000
                        log:
                          type: string
                          description: The attempt's last log lines.
                          maxLength: 6000
                        fatal:
                          type: string
                          description: Set when no retry can help.
                          enum:
                          - InvalidJob
                          - InputNotFound
                          - BadInput
                          - OutputExists
                          - BadOutput
                          - AccessDenied
                          - TaskFailed
                          - NotConverged
                          - WorkersLost
                          - WorkersNotStarted
                          - DeadlineExceeded
                          - Cancelled
                        source:
                          type: string
                          description: The one of the orders' `sources` whose map outputs could not be
                            fetched.
                          minLength: 1
                          maxLength: 253
                        storage:
                          type: boolean
                          description: The storage failed, not this node.
              stored:
                type: object
                description: The map outputs that a worker has copied to staging.
                properties:
                  round:
                    type: integer
                  handovers:
                    type: integer
                    minimum: 0
                    maximum: 250000
                  maps:
                    type: object
                    description: 'What the handovers hold: the `maps` of the worker''s present orders,
                      or of earlier ones.'
                    properties:
                      attempts:
                        type: string
                        description: Task and attempt numbers, as ranges.
                      totals:
                        type: object
                        properties:
                          stats:
                            type: object
                            additionalProperties:
                              type: integer
                          counters:
                            type: object
                            maxProperties: 120
                            additionalProperties:
                              type: integer
                      digest:
                        type: integer
                        description: For maps, the sum of their digests. For reducers, the digest of what
                          each one read.
                  failure:
                    type: string
                    description: Why it has stopped copying in this round.
                    maxLength: 1000
              usage:
                type: object
                description: What it has used so far. The operator knows what it reserved.
                properties:
                  workerSeconds:
                    type: number
                    description: The total time that the pods have been on nodes.
                    minimum: 0
                  cpuSecondsReserved:
                    type: number
                    description: Their requests of CPU, times their time on a node. Sidecars are included.
                    minimum: 0
                  cpuSecondsUsed:
                    type: number
                    description: CPU time used by all processes in the worker containers.
                    minimum: 0
                  memoryByteSecondsReserved:
                    type: number
                    description: Their requests of memory, times their time on a node.
                    minimum: 0
                  memoryByteSecondsUsed:
                    type: number
                    description: The worker containers' resident memory, summed over time.
                    minimum: 0
                  peakSlotMemory:
                    type: number
                    description: The most bytes that one slot has held, with the commands that it started.
                    minimum: 0
                  peakWorkerMemory:
                    type: number
                    description: The most bytes that one worker container has held.
                    minimum: 0
              leaving:
                type: boolean
                description: It has been sent SIGTERM. Some evictions show in the pod's status only once
                  it has ended.
