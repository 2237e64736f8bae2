# Generated from the models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mapreducejobs.podreduce.io
spec:
  group: podreduce.io
  scope: Namespaced
  names:
    kind: MapReduceJob
    plural: mapreducejobs
    singular: mapreducejob
    shortNames:
    - mrj
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: Maps
      type: string
      jsonPath: .status.maps.summary
      priority: 0
    - name: Reduces
      type: string
      jsonPath: .status.reduces.summary
      priority: 0
    - name: Locality
      type: string
      jsonPath: .status.locality.summary
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Workers
      type: integer
      jsonPath: .status.workers.ready
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: A MapReduce job, run on worker pods beside its input's HDFS blocks.
        required:
        - spec
        properties:
          spec:
            type: object
            x-kubernetes-validations:
            - message: redo and keepFinished are only for a job that is resumable
              rule: '!(has(self.redo) && size(self.redo) > 0 || has(self.keepFinished) && self.keepFinished)
                || has(self.resumable) && self.resumable'
            - message: set output or outputs, not both
              rule: '!has(self.output) || !has(self.outputs)'
            - message: a job needs inputs and an output, or else code that defines a pipeline as job
              rule: has(self.inputs) == (has(self.output) || has(self.outputs)) && (has(self.inputs) ||
                has(self.code))
            - rule: 'has(self.inputs) ? has(oldSelf.inputs) && self.inputs == oldSelf.inputs : !(has(oldSelf.inputs))'
              message: 'inputs can''t be changed: delete the job and apply it again'
            - rule: 'has(self.output) ? has(oldSelf.output) && self.output == oldSelf.output : !(has(oldSelf.output))'
              message: 'output can''t be changed: delete the job and apply it again'
            - rule: 'has(self.outputs) ? has(oldSelf.outputs) && self.outputs == oldSelf.outputs : !(has(oldSelf.outputs))'
              message: 'outputs can''t be changed: delete the job and apply it again'
            - rule: 'has(self.code) ? has(oldSelf.code) && self.code == oldSelf.code : !(has(oldSelf.code))'
              message: 'code can''t be changed: delete the job and apply it again'
            - rule: 'has(self.origin) ? has(oldSelf.origin) && self.origin == oldSelf.origin : !(has(oldSelf.origin))'
              message: 'origin can''t be changed: delete the job and apply it again'
            - rule: 'has(self.steps) ? has(oldSelf.steps) && self.steps == oldSelf.steps : !(has(oldSelf.steps))'
              message: 'steps can''t be changed: delete the job and apply it again'
            - rule: 'has(self.params) ? has(oldSelf.params) && self.params == oldSelf.params : !(has(oldSelf.params))'
              message: 'params can''t be changed: delete the job and apply it again'
            - rule: 'has(self.files) ? has(oldSelf.files) && self.files == oldSelf.files : !(has(oldSelf.files))'
              message: 'files can''t be changed: delete the job and apply it again'
            - rule: 'has(self.requirements) ? has(oldSelf.requirements) && self.requirements == oldSelf.requirements
                : !(has(oldSelf.requirements))'
              message: 'requirements can''t be changed: delete the job and apply it again'
            - rule: 'has(self.resumable) ? has(oldSelf.resumable) && self.resumable == oldSelf.resumable
                : !(has(oldSelf.resumable))'
              message: 'resumable can''t be changed: delete the job and apply it again'
            - rule: 'has(self.redo) ? has(oldSelf.redo) && self.redo == oldSelf.redo : !(has(oldSelf.redo))'
              message: 'redo can''t be changed: delete the job and apply it again'
            - rule: 'has(self.keepFinished) ? has(oldSelf.keepFinished) && self.keepFinished == oldSelf.keepFinished
                : !(has(oldSelf.keepFinished))'
              message: 'keepFinished can''t be changed: delete the job and apply it again'
            - rule: 'has(self.splitSize) ? has(oldSelf.splitSize) && self.splitSize == oldSelf.splitSize
                : !(has(oldSelf.splitSize))'
              message: 'splitSize can''t be changed: delete the job and apply it again'
            - rule: 'has(self.maxRecordSize) ? has(oldSelf.maxRecordSize) && self.maxRecordSize == oldSelf.maxRecordSize
                : !(has(oldSelf.maxRecordSize))'
              message: 'maxRecordSize can''t be changed: delete the job and apply it again'
            - rule: 'has(self.maxBadRecords) ? has(oldSelf.maxBadRecords) && self.maxBadRecords == oldSelf.maxBadRecords
                : !(has(oldSelf.maxBadRecords))'
              message: 'maxBadRecords can''t be changed: delete the job and apply it again'
            - rule: 'has(self.maxAttempts) ? has(oldSelf.maxAttempts) && self.maxAttempts == oldSelf.maxAttempts
                : !(has(oldSelf.maxAttempts))'
              message: 'maxAttempts can''t be changed: delete the job and apply it again'
            - rule: 'has(self.maxLostWorkers) ? has(oldSelf.maxLostWorkers) && self.maxLostWorkers ==
                oldSelf.maxLostWorkers : !(has(oldSelf.maxLostWorkers))'
              message: 'maxLostWorkers can''t be changed: delete the job and apply it again'
            - rule: 'has(self.taskTimeoutSeconds) ? has(oldSelf.taskTimeoutSeconds) && self.taskTimeoutSeconds
                == oldSelf.taskTimeoutSeconds : !(has(oldSelf.taskTimeoutSeconds))'
              message: 'taskTimeoutSeconds can''t be changed: delete the job and apply it again'
            - rule: 'has(self.localityWaitSeconds) ? has(oldSelf.localityWaitSeconds) && self.localityWaitSeconds
                == oldSelf.localityWaitSeconds : !(has(oldSelf.localityWaitSeconds))'
              message: 'localityWaitSeconds can''t be changed: delete the job and apply it again'
            - rule: 'has(self.speculation) ? has(oldSelf.speculation) && self.speculation == oldSelf.speculation
                : !(has(oldSelf.speculation))'
              message: 'speculation can''t be changed: delete the job and apply it again'
            - rule: 'has(self.startDeadlineSeconds) ? has(oldSelf.startDeadlineSeconds) && self.startDeadlineSeconds
                == oldSelf.startDeadlineSeconds : !(has(oldSelf.startDeadlineSeconds))'
              message: 'startDeadlineSeconds can''t be changed: delete the job and apply it again'
            - rule: 'has(self.profile) ? has(oldSelf.profile) && self.profile == oldSelf.profile : !(has(oldSelf.profile))'
              message: 'profile can''t be changed: delete the job and apply it again'
            - rule: 'has(self.hdfs) ? has(oldSelf.hdfs) && self.hdfs == oldSelf.hdfs : !(has(oldSelf.hdfs))'
              message: 'hdfs can''t be changed: delete the job and apply it again'
            - rule: 'has(self.s3) ? has(oldSelf.s3) && self.s3 == oldSelf.s3 : !(has(oldSelf.s3))'
              message: 's3 can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.slots) ? has(oldSelf.workers) && has(oldSelf.workers.slots)
                && self.workers.slots == oldSelf.workers.slots : !(has(oldSelf.workers) && has(oldSelf.workers.slots))'
              message: 'workers.slots can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.slotMemory) ? has(oldSelf.workers) && has(oldSelf.workers.slotMemory)
                && self.workers.slotMemory == oldSelf.workers.slotMemory : !(has(oldSelf.workers) && has(oldSelf.workers.slotMemory))'
              message: 'workers.slotMemory can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.resources) ? has(oldSelf.workers) && has(oldSelf.workers.resources)
                && self.workers.resources == oldSelf.workers.resources : !(has(oldSelf.workers) && has(oldSelf.workers.resources))'
              message: 'workers.resources can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.image) ? has(oldSelf.workers) && has(oldSelf.workers.image)
                && self.workers.image == oldSelf.workers.image : !(has(oldSelf.workers) && has(oldSelf.workers.image))'
              message: 'workers.image can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.imagePullSecrets) ? has(oldSelf.workers) &&
                has(oldSelf.workers.imagePullSecrets) && self.workers.imagePullSecrets == oldSelf.workers.imagePullSecrets
                : !(has(oldSelf.workers) && has(oldSelf.workers.imagePullSecrets))'
              message: 'workers.imagePullSecrets can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.scratch) ? has(oldSelf.workers) && has(oldSelf.workers.scratch)
                && self.workers.scratch == oldSelf.workers.scratch : !(has(oldSelf.workers) && has(oldSelf.workers.scratch))'
              message: 'workers.scratch can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.volumes) ? has(oldSelf.workers) && has(oldSelf.workers.volumes)
                && self.workers.volumes == oldSelf.workers.volumes : !(has(oldSelf.workers) && has(oldSelf.workers.volumes))'
              message: 'workers.volumes can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.env) ? has(oldSelf.workers) && has(oldSelf.workers.env)
                && self.workers.env == oldSelf.workers.env : !(has(oldSelf.workers) && has(oldSelf.workers.env))'
              message: 'workers.env can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.labels) ? has(oldSelf.workers) && has(oldSelf.workers.labels)
                && self.workers.labels == oldSelf.workers.labels : !(has(oldSelf.workers) && has(oldSelf.workers.labels))'
              message: 'workers.labels can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.annotations) ? has(oldSelf.workers) && has(oldSelf.workers.annotations)
                && self.workers.annotations == oldSelf.workers.annotations : !(has(oldSelf.workers) &&
                has(oldSelf.workers.annotations))'
              message: 'workers.annotations can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.nodeSelector) ? has(oldSelf.workers) && has(oldSelf.workers.nodeSelector)
                && self.workers.nodeSelector == oldSelf.workers.nodeSelector : !(has(oldSelf.workers)
                && has(oldSelf.workers.nodeSelector))'
              message: 'workers.nodeSelector can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.tolerations) ? has(oldSelf.workers) && has(oldSelf.workers.tolerations)
                && self.workers.tolerations == oldSelf.workers.tolerations : !(has(oldSelf.workers) &&
                has(oldSelf.workers.tolerations))'
              message: 'workers.tolerations can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.serviceAccountName) ? has(oldSelf.workers)
                && has(oldSelf.workers.serviceAccountName) && self.workers.serviceAccountName == oldSelf.workers.serviceAccountName
                : !(has(oldSelf.workers) && has(oldSelf.workers.serviceAccountName))'
              message: 'workers.serviceAccountName can''t be changed: delete the job and apply it again'
            - rule: 'has(self.workers) && has(self.workers.template) ? has(oldSelf.workers) && has(oldSelf.workers.template)
                && self.workers.template == oldSelf.workers.template : !(has(oldSelf.workers) && has(oldSelf.workers.template))'
              message: 'workers.template can''t be changed: delete the job and apply it again'
            properties:
              inputs:
                type: array
                description: What the job reads.
                minItems: 1
                maxItems: 256
                items:
                  type: object
                  required:
                  - path
                  x-kubernetes-validations:
                  - message: encoding is only for format text or csv or jsonl or hivetext or wholefile
                    rule: '!has(self.encoding) || (has(self.format) ? self.format : ''text'') in [''text'',
                      ''csv'', ''jsonl'', ''hivetext'', ''wholefile'']'
                  - message: columns is only for format csv or jsonl or parquet or orc or avro or hivetext
                      or delta or iceberg
                    rule: '!has(self.columns) || (has(self.format) ? self.format : ''text'') in [''csv'',
                      ''jsonl'', ''parquet'', ''orc'', ''avro'', ''hivetext'', ''delta'', ''iceberg'']'
                  - message: types is only for format csv or jsonl or parquet or orc or avro or hivetext
                    rule: '!has(self.types) || (has(self.format) ? self.format : ''text'') in [''csv'',
                      ''jsonl'', ''parquet'', ''orc'', ''avro'', ''hivetext'']'
                  - message: where is only for format text or csv or jsonl or parquet or orc or avro or
                      hivetext or delta or iceberg
                    rule: '!has(self.where) || (has(self.format) ? self.format : ''text'') in [''text'',
                      ''csv'', ''jsonl'', ''parquet'', ''orc'', ''avro'', ''hivetext'', ''delta'', ''iceberg'']'
                  - message: linesPerSplit is only for format text
                    rule: '!has(self.linesPerSplit) || (has(self.format) ? self.format : ''text'') in
                      [''text'']'
                  - message: hexBytes is only for format sequencefile
                    rule: '!has(self.hexBytes) || (has(self.format) ? self.format : ''text'') in [''sequencefile'']'
                  - message: csv is only for format csv
                    rule: '!has(self.csv) || (has(self.format) ? self.format : ''text'') in [''csv'']'
                  - message: hivetext is only for format hivetext
                    rule: '!has(self.hivetext) || (has(self.format) ? self.format : ''text'') in [''hivetext'']'
                  - message: names is only for format hivetext or orc
                    rule: '!has(self.names) || (has(self.format) ? self.format : ''text'') in [''hivetext'',
                      ''orc'']'
                  - message: format hivetext needs names, since its files don't name their columns
                    rule: '!has(self.format) || self.format != ''hivetext'' || has(self.names)'
                  - message: catalog is only for format iceberg
                    rule: '!has(self.catalog) || (has(self.format) ? self.format : ''text'') in [''iceberg'']'
                  - message: version is only for format delta or iceberg
                    rule: '!has(self.version) || (has(self.format) ? self.format : ''text'') in [''delta'',
                      ''iceberg'']'
                  - message: 'exclude can''t be used with a Delta or Iceberg table: use where'
                    rule: '!has(self.exclude) || size(self.exclude) == 0 || !has(self.format) || !(self.format
                      in [''delta'', ''iceberg''])'
                  properties:
                    name:
                      type: string
                      description: A name by which steps refer to this input.
                      minLength: 1
                      maxLength: 253
                    path:
                      type: string
                      description: 'A file, a folder (read recursively) or a glob: `hdfs://`, `webhdfs://`,
                        `swebhdfs://`, `s3://`, `s3a://` or a plain path. With `reader`, any string for
                        that class. With `catalog`, a table''s name, such as `sales.orders`.'
                      minLength: 1
                      maxLength: 4096
                    format:
                      type: string
                      description: The files' format. The default is text. `.gz`, `.bz2`, `.zst`, `.lz4`
                        and `.xz` files are decompressed.
                      enum:
                      - text
                      - csv
                      - jsonl
                      - parquet
                      - orc
                      - avro
                      - hivetext
                      - sequencefile
                      - wholefile
                      - delta
                      - iceberg
                    mapper:
                      type: object
                      description: A mapper for this input only, used instead of the first step's.
                      x-kubernetes-validations: &id006
                      - message: set exactly one of function, command, aggregate
                        rule: '[has(self.function), has(self.command), has(self.aggregate)].exists_one(isSet,
                          isSet)'
                      - message: args can only be used with command
                        rule: '!has(self.args) || has(self.command)'
                      - message: by can only be used with aggregate
                        rule: '!has(self.by) || has(self.aggregate)'
                      properties:
                        function:
                          type: string
                          description: A function or class in `code`, or `package.module:name`.
                          minLength: 1
                          maxLength: 253
                        command:
                          type: string
                          description: An executable and its arguments. It reads and writes lines, as
                            in Hadoop Streaming.
                          maxLength: 4096
                        args:
                          type: array
                          description: More arguments for the command, which are passed exactly as they
                            are.
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 4096
                        aggregate:
                          type: string
                          description: 'A built-in aggregate, such as `sum`, or several: `sum(amount)
                            as total, count(*)`. There are also min, max, mean, median, count_distinct
                            and more: see docs/tables.md.'
                          maxLength: 4096
                        by:
                          type: array
                          description: The columns that an aggregate groups by. By default the mapper's
                            key.
                          minItems: 1
                          maxItems: 32
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                    reader:
                      type: string
                      description: 'A custom source class: `Name` in the job''s code, or `module:Name`.'
                      minLength: 1
                      maxLength: 253
                    exclude:
                      type: array
                      description: Patterns of file or folder names to leave out, such as `*.tmp` or `dt=2025-*`.
                      maxItems: 64
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                    encoding:
                      type: string
                      description: The text's encoding by its Python name, such as `cp1252` or `utf-16`.
                        By default UTF-8.
                      minLength: 1
                      maxLength: 253
                    names:
                      type: array
                      description: The column names in order, without partition columns. For Hive text,
                        and for ORC files whose columns are named `_col0` and so on.
                      minItems: 1
                      maxItems: 2000
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                    columns:
                      type: array
                      description: The columns to read. By default all.
                      minItems: 1
                      maxItems: 2000
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                    types:
                      type: object
                      description: 'Types by column: `string`, `binary`, `bool`, `int`, `int8` to `int64`,
                        `float`, `float32`, `date`, `timestamp`, `timestamptz`, `decimal(12,2)`, `list<T>`,
                        `map<K,V>` or `struct<a:T,b:U>`. CSV cells are otherwise strings.'
                      maxProperties: 2000
                      additionalProperties:
                        type: string
                        pattern: ^(string|binary|bool|int|int8|int16|int32|int64|float|float32|float64|date|timestamp|timestamptz|decimal\([0-9]{1,2},
                          ?[0-9]{1,2}\)|(list|map|struct)<.+>)$
                        maxLength: 1024
                    where:
                      type: string
                      description: A SQL condition on the columns, such as `dt = '2026-01-01'`. Partition
                        folders, files, row groups and stripes that can't match it are skipped.
                      maxLength: 4096
                    linesPerSplit:
                      type: integer
                      description: Give each map task this many lines, as Hadoop's NLineInputFormat does.
                      minimum: 1
                    hexBytes:
                      type: boolean
                      description: Read a BytesWritable as text such as `61 62`, as Hadoop's SequenceFileAsTextInputFormat.
                    csv:
                      type: object
                      description: CSV options.
                      x-kubernetes-validations:
                      - message: quote and escape must differ from the delimiter
                        rule: '!has(self.delimiter) || ((!has(self.quote) || self.quote != self.delimiter)
                          && (!has(self.escape) || self.escape != self.delimiter))'
                      properties:
                        delimiter:
                          type: string
                          description: The cell delimiter. By default a comma, semicolon, tab, `|` or
                            Ctrl-A is detected.
                          pattern: ^[\x01-\t\x0b\x0c\x0e-!#-~]$
                          maxLength: 1
                        quote:
                          type: string
                          description: The quote character, by default `"`. An empty string turns quoting
                            off.
                          pattern: ^[!-/:-@\[-`{-~]?$
                          maxLength: 1
                        escape:
                          type: string
                          description: The character that escapes a quote inside a quoted cell, such as
                            Spark's backslash. With quoting off, it escapes the delimiter. By default
                            there is none.
                          pattern: ^[!-/:-@\[-`{-~]$
                          maxLength: 1
                        skipRows:
                          type: integer
                          description: The number of lines to skip above the header. Empty lines count.
                          minimum: 0
                          maximum: 10000
                        header:
                          type: boolean
                          description: 'The first row names the columns. Without it they are `c0`, `c1`
                            and so on, or `names`. Default: `true`.'
                        names:
                          type: array
                          description: Names for all of the columns, replacing those in the header.
                          maxItems: 2000
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                        nullValues:
                          type: array
                          description: Cell values that mean null, such as `NA`. An empty cell is null
                            in a typed column.
                          maxItems: 32
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                        keepBlankRows:
                          type: boolean
                          description: Keep rows that have only delimiters. By default they are skipped.
                        multiline:
                          type: boolean
                          description: 'Whether quoted cells may contain line breaks. `false` makes splitting
                            a file cheaper, and fails the job if a cell does contain one. Default: `true`.'
                    hivetext:
                      type: object
                      description: The table's `ROW FORMAT DELIMITED` clause.
                      x-kubernetes-validations: &id001
                      - message: the delimiters and escape must all differ
                        rule: (!has(self.fieldDelimiter) || !has(self.collectionDelimiter) || self.fieldDelimiter
                          != self.collectionDelimiter) && (!has(self.fieldDelimiter) || !has(self.mapKeyDelimiter)
                          || self.fieldDelimiter != self.mapKeyDelimiter) && (!has(self.fieldDelimiter)
                          || !has(self.escape) || self.fieldDelimiter != self.escape) && (!has(self.collectionDelimiter)
                          || !has(self.mapKeyDelimiter) || self.collectionDelimiter != self.mapKeyDelimiter)
                          && (!has(self.collectionDelimiter) || !has(self.escape) || self.collectionDelimiter
                          != self.escape) && (!has(self.mapKeyDelimiter) || !has(self.escape) || self.mapKeyDelimiter
                          != self.escape)
                      - message: nullValue can't hold fieldDelimiter
                        rule: '!has(self.nullValue) || !has(self.fieldDelimiter) || !self.nullValue.contains(self.fieldDelimiter)'
                      properties:
                        fieldDelimiter:
                          type: string
                          description: 'As `FIELDS TERMINATED BY`. By default Ctrl-A. Default: `\u0001`.'
                          pattern: ^[\x01-\x03\t\x0e-/:-@\[-`{-~]$
                          maxLength: 1
                        collectionDelimiter:
                          type: string
                          description: 'As `COLLECTION ITEMS TERMINATED BY`. By default Ctrl-B. Default:
                            `\u0002`.'
                          pattern: ^[\x01-\x03\t\x0e-/:-@\[-`{-~]$
                          maxLength: 1
                        mapKeyDelimiter:
                          type: string
                          description: 'As `MAP KEYS TERMINATED BY`. By default Ctrl-C. Default: `\u0003`.'
                          pattern: ^[\x01-\x03\t\x0e-/:-@\[-`{-~]$
                          maxLength: 1
                        escape:
                          type: string
                          description: As `ESCAPED BY`, which is usually a backslash. By default there
                            is none.
                          pattern: ^[\x01-\x03\t\x0e-/:-@\[-`{-~]$
                          maxLength: 1
                        nullValue:
                          type: string
                          description: 'As `NULL DEFINED AS`. Default: `\\N`.'
                          maxLength: 64
                    catalog:
                      type: object
                      description: The catalog in which this Iceberg table is registered.
                      properties:
                        name:
                          type: string
                          description: 'Selects the settings `PYICEBERG_CATALOG__<NAME>__*` in the workers''
                            environment, which is where credentials go. A SQL catalog also stores its
                            tables under this name. Default: `default`.'
                          minLength: 1
                          maxLength: 253
                        uri:
                          type: string
                          description: A REST catalog (`https://`), a Hive metastore (`thrift://`) or
                            a SQLite file. An address with a user, a password or parameters goes in `PYICEBERG_CATALOG__<NAME>__URI`.
                          pattern: ^(https?|thrift|sqlite)://[^@?#; ]+$
                          maxLength: 1024
                        warehouse:
                          type: string
                          description: The warehouse to ask a REST catalog for.
                          minLength: 1
                          maxLength: 4096
                    version:
                      type: integer
                      description: A Delta table's version, or the id of an Iceberg snapshot. By default
                        the current one.
              output:
                type: object
                description: What the job writes.
                required: &id002
                - path
                x-kubernetes-validations: &id003
                - message: separator is only for format text
                  rule: '!has(self.separator) || (has(self.format) ? self.format : ''text'') in [''text'']'
                - message: csv is only for format csv
                  rule: '!has(self.csv) || (has(self.format) ? self.format : ''text'') in [''csv'']'
                - message: catalog is only for format iceberg
                  rule: '!has(self.catalog) || (has(self.format) ? self.format : ''text'') in [''iceberg'']'
                - message: catalog and table must be set together
                  rule: has(self.catalog) == has(self.table)
                - message: hivetext is only for format hivetext
                  rule: '!has(self.hivetext) || (has(self.format) ? self.format : ''text'') in [''hivetext'']'
                - message: format hivetext needs columns, to define their order
                  rule: '!has(self.format) || self.format != ''hivetext'' || has(self.columns) && size(self.columns)
                    > 0'
                - message: set append or overwrite, not both
                  rule: '!(has(self.append) && self.append && has(self.overwrite) && self.overwrite)'
                - message: csv.header false needs columns, to define their order
                  rule: '!has(self.csv) || !has(self.csv.header) || self.csv.header || has(self.columns)
                    && size(self.columns) > 0'
                - message: a sink takes no format, overwrite, partitionBy, fileSize or compression
                  rule: '!has(self.sink) || (!has(self.format) || self.format == ''text'') && !(has(self.overwrite)
                    && self.overwrite) && !has(self.fileSize) && !(has(self.partitionBy) && size(self.partitionBy)
                    > 0) && !has(self.compression)'
                - message: compression snappy is only for format parquet or orc or avro or delta or iceberg
                  rule: '!has(self.compression) || self.compression != ''snappy'' || (has(self.format)
                    ? self.format : ''text'') in [''parquet'', ''orc'', ''avro'', ''delta'', ''iceberg'']'
                - message: compression lz4 is only for format text or csv or jsonl or hivetext or parquet
                    or orc or delta or iceberg
                  rule: '!has(self.compression) || self.compression != ''lz4'' || (has(self.format) ?
                    self.format : ''text'') in [''text'', ''csv'', ''jsonl'', ''hivetext'', ''parquet'',
                    ''orc'', ''delta'', ''iceberg'']'
                - message: compression bzip2 is only for format text or csv or jsonl or hivetext or avro
                  rule: '!has(self.compression) || self.compression != ''bzip2'' || (has(self.format)
                    ? self.format : ''text'') in [''text'', ''csv'', ''jsonl'', ''hivetext'', ''avro'']'
                - message: compression xz is only for format text or csv or jsonl or hivetext or avro
                  rule: '!has(self.compression) || self.compression != ''xz'' || (has(self.format) ? self.format
                    : ''text'') in [''text'', ''csv'', ''jsonl'', ''hivetext'', ''avro'']'
                properties:
                  step:
                    type: string
                    description: The name of the step whose result is written. By default the last step.
                    minLength: 1
                    maxLength: 253
                  path:
                    type: string
                    description: The folder for the parts and `_SUCCESS`. On a cluster, a plain path must
                      be on a volume.
                    minLength: 1
                    maxLength: 4096
                  format:
                    type: string
                    description: 'The output''s format. Default: `text`.'
                    enum: &id004
                    - text
                    - csv
                    - jsonl
                    - parquet
                    - orc
                    - avro
                    - hivetext
                    - delta
                    - iceberg
                  overwrite:
                    type: boolean
                    description: Replace an earlier job's output, once the new output is complete. With
                      `partitionBy`, only the partitions that this job writes are replaced.
                  append:
                    type: boolean
                    description: Add to the existing output, exactly once. Several jobs may append at
                      the same time.
                  fileSize:
                    description: Start a new part at about this size. By default a task writes one part,
                      and small partitions are merged.
                    pattern: ^([0-9]*[1-9][0-9]*(?:\.[0-9]+)?|0*\.[0-9]*[1-9][0-9]*)([mkMGTP]|[KMGTP]i)?$
                    minimum: 1
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                  compression:
                    type: string
                    description: The codec. By default `snappy` for Parquet, ORC and Avro, and `none`
                      for the rest.
                    enum: &id005
                    - none
                    - gzip
                    - bzip2
                    - zstd
                    - lz4
                    - xz
                    - snappy
                  columns:
                    type: array
                    description: Names for the key's fields and then the value's. A dict's fields are
                      matched by name.
                    maxItems: 2000
                    items:
                      type: string
                      minLength: 1
                      maxLength: 253
                  types:
                    type: object
                    description: Column types, as in an input's `types`. By default they are inferred
                      from the data.
                    maxProperties: 2000
                    additionalProperties:
                      type: string
                      pattern: ^(string|binary|bool|int|int8|int16|int32|int64|float|float32|float64|date|timestamp|timestamptz|decimal\([0-9]{1,2},
                        ?[0-9]{1,2}\)|(list|map|struct)<.+>)$
                      maxLength: 1024
                  partitionBy:
                    type: array
                    description: Columns that become `column=value` folders.
                    maxItems: 16
                    items:
                      type: string
                      minLength: 1
                      maxLength: 253
                  separator:
                    type: string
                    description: The field separator for text output. By default a tab.
                    minLength: 1
                    maxLength: 253
                  allowLineBreaks:
                    type: boolean
                    description: Allow line breaks in text output, and separators inside its columns.
                      By default they fail the job, because one record or column would read back as several.
                  skipEmptyParts:
                    type: boolean
                    description: Write no file for a task that has no records. CSV and Parquet never do.
                  csv:
                    type: object
                    description: CSV options.
                    properties:
                      delimiter:
                        type: string
                        description: 'The cell delimiter. Default: `,`.'
                        pattern: ^[\x01-\t\x0b\x0c\x0e-!#-~]$
                        maxLength: 1
                      header:
                        type: boolean
                        description: 'Start each part with a header row. Default: `true`.'
                      forSpreadsheets:
                        type: boolean
                        description: By default, text that a spreadsheet would run as a formula fails
                          the job. `true` prefixes it with an apostrophe, and starts each part with a
                          BOM. `false` writes it unchanged.
                  hivetext:
                    type: object
                    description: The table's `ROW FORMAT DELIMITED` clause.
                    x-kubernetes-validations: *id001
                    properties:
                      fieldDelimiter:
                        type: string
                        description: 'As `FIELDS TERMINATED BY`. By default Ctrl-A. Default: `\u0001`.'
                        pattern: ^[\x01-\x03\t\x0e-/:-@\[-`{-~]$
                        maxLength: 1
                      collectionDelimiter:
                        type: string
                        description: 'As `COLLECTION ITEMS TERMINATED BY`. By default Ctrl-B. Default:
                          `\u0002`.'
                        pattern: ^[\x01-\x03\t\x0e-/:-@\[-`{-~]$
                        maxLength: 1
                      mapKeyDelimiter:
                        type: string
                        description: 'As `MAP KEYS TERMINATED BY`. By default Ctrl-C. Default: `\u0003`.'
                        pattern: ^[\x01-\x03\t\x0e-/:-@\[-`{-~]$
                        maxLength: 1
                      escape:
                        type: string
                        description: As `ESCAPED BY`, which is usually a backslash. By default there is
                          none.
                        pattern: ^[\x01-\x03\t\x0e-/:-@\[-`{-~]$
                        maxLength: 1
                      nullValue:
                        type: string
                        description: 'As `NULL DEFINED AS`. Default: `\\N`.'
                        maxLength: 64
                  catalog:
                    type: object
                    description: The catalog in which the Iceberg table is, or will be, registered.
                    properties:
                      name:
                        type: string
                        description: 'Selects the settings `PYICEBERG_CATALOG__<NAME>__*` in the workers''
                          environment, which is where credentials go. A SQL catalog also stores its tables
                          under this name. Default: `default`.'
                        minLength: 1
                        maxLength: 253
                      uri:
                        type: string
                        description: A REST catalog (`https://`), a Hive metastore (`thrift://`) or a
                          SQLite file. An address with a user, a password or parameters goes in `PYICEBERG_CATALOG__<NAME>__URI`.
                        pattern: ^(https?|thrift|sqlite)://[^@?#; ]+$
                        maxLength: 1024
                      warehouse:
                        type: string
                        description: The warehouse to ask a REST catalog for.
                        minLength: 1
                        maxLength: 4096
                  table:
                    type: string
                    description: The table's name in the catalog, such as `sales.orders`. `path` is its
                      location.
                    minLength: 1
                    maxLength: 253
                  sink:
                    type: string
                    description: A subclass of `podreduce.Sink` in the job's code, which gets the rows.
                      `path` then holds only the job's history and bad records.
                    minLength: 1
                    maxLength: 253
              outputs:
                type: array
                description: Several outputs, instead of `output`. None is published until every step
                  has succeeded.
                minItems: 1
                maxItems: 32
                items:
                  type: object
                  required: *id002
                  x-kubernetes-validations: *id003
                  properties:
                    step:
                      type: string
                      description: The name of the step whose result is written. By default the last step.
                      minLength: 1
                      maxLength: 253
                    path:
                      type: string
                      description: The folder for the parts and `_SUCCESS`. On a cluster, a plain path
                        must be on a volume.
                      minLength: 1
                      maxLength: 4096
                    format:
                      type: string
                      description: 'The output''s format. Default: `text`.'
                      enum: *id004
                    overwrite:
                      type: boolean
                      description: Replace an earlier job's output, once the new output is complete. With
                        `partitionBy`, only the partitions that this job writes are replaced.
                    append:
                      type: boolean
                      description: Add to the existing output, exactly once. Several jobs may append at
                        the same time.
                    fileSize:
                      description: Start a new part at about this size. By default a task writes one part,
                        and small partitions are merged.
                      pattern: ^([0-9]*[1-9][0-9]*(?:\.[0-9]+)?|0*\.[0-9]*[1-9][0-9]*)([mkMGTP]|[KMGTP]i)?$
                      minimum: 1
                      maxLength: 32
                      x-kubernetes-int-or-string: true
                    compression:
                      type: string
                      description: The codec. By default `snappy` for Parquet, ORC and Avro, and `none`
                        for the rest.
                      enum: *id005
                    columns:
                      type: array
                      description: Names for the key's fields and then the value's. A dict's fields are
                        matched by name.
                      maxItems: 2000
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                    types:
                      type: object
                      description: Column types, as in an input's `types`. By default they are inferred
                        from the data.
                      maxProperties: 2000
                      additionalProperties:
                        type: string
                        pattern: ^(string|binary|bool|int|int8|int16|int32|int64|float|float32|float64|date|timestamp|timestamptz|decimal\([0-9]{1,2},
                          ?[0-9]{1,2}\)|(list|map|struct)<.+>)$
                        maxLength: 1024
                    partitionBy:
                      type: array
                      description: Columns that become `column=value` folders.
                      maxItems: 16
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                    separator:
                      type: string
                      description: The field separator for text output. By default a tab.
                      minLength: 1
                      maxLength: 253
                    allowLineBreaks:
                      type: boolean
                      description: Allow line breaks in text output, and separators inside its columns.
                        By default they fail the job, because one record or column would read back as
                        several.
                    skipEmptyParts:
                      type: boolean
                      description: Write no file for a task that has no records. CSV and Parquet never
                        do.
                    csv:
                      type: object
                      description: CSV options.
                      properties:
                        delimiter:
                          type: string
                          description: 'The cell delimiter. Default: `,`.'
                          pattern: ^[\x01-\t\x0b\x0c\x0e-!#-~]$
                          maxLength: 1
                        header:
                          type: boolean
                          description: 'Start each part with a header row. Default: `true`.'
                        forSpreadsheets:
                          type: boolean
                          description: By default, text that a spreadsheet would run as a formula fails
                            the job. `true` prefixes it with an apostrophe, and starts each part with
                            a BOM. `false` writes it unchanged.
                    hivetext:
                      type: object
                      description: The table's `ROW FORMAT DELIMITED` clause.
                      x-kubernetes-validations: *id001
                      properties:
                        fieldDelimiter:
                          type: string
                          description: 'As `FIELDS TERMINATED BY`. By default Ctrl-A. Default: `\u0001`.'
                          pattern: ^[\x01-\x03\t\x0e-/:-@\[-`{-~]$
                          maxLength: 1
                        collectionDelimiter:
                          type: string
                          description: 'As `COLLECTION ITEMS TERMINATED BY`. By default Ctrl-B. Default:
                            `\u0002`.'
                          pattern: ^[\x01-\x03\t\x0e-/:-@\[-`{-~]$
                          maxLength: 1
                        mapKeyDelimiter:
                          type: string
                          description: 'As `MAP KEYS TERMINATED BY`. By default Ctrl-C. Default: `\u0003`.'
                          pattern: ^[\x01-\x03\t\x0e-/:-@\[-`{-~]$
                          maxLength: 1
                        escape:
                          type: string
                          description: As `ESCAPED BY`, which is usually a backslash. By default there
                            is none.
                          pattern: ^[\x01-\x03\t\x0e-/:-@\[-`{-~]$
                          maxLength: 1
                        nullValue:
                          type: string
                          description: 'As `NULL DEFINED AS`. Default: `\\N`.'
                          maxLength: 64
                    catalog:
                      type: object
                      description: The catalog in which the Iceberg table is, or will be, registered.
                      properties:
                        name:
                          type: string
                          description: 'Selects the settings `PYICEBERG_CATALOG__<NAME>__*` in the workers''
                            environment, which is where credentials go. A SQL catalog also stores its
                            tables under this name. Default: `default`.'
                          minLength: 1
                          maxLength: 253
                        uri:
                          type: string
                          description: A REST catalog (`https://`), a Hive metastore (`thrift://`) or
                            a SQLite file. An address with a user, a password or parameters goes in `PYICEBERG_CATALOG__<NAME>__URI`.
                          pattern: ^(https?|thrift|sqlite)://[^@?#; ]+$
                          maxLength: 1024
                        warehouse:
                          type: string
                          description: The warehouse to ask a REST catalog for.
                          minLength: 1
                          maxLength: 4096
                    table:
                      type: string
                      description: The table's name in the catalog, such as `sales.orders`. `path` is
                        its location.
                      minLength: 1
                      maxLength: 253
                    sink:
                      type: string
                      description: A subclass of `podreduce.Sink` in the job's code, which gets the rows.
                        `path` then holds only the job's history and bad records.
                      minLength: 1
                      maxLength: 253
              code:
                type: string
                description: Python source. A job of one step uses the `mapper`, `combiner` and `reducer`
                  defined here, unless the step names others. If the code defines a pipeline as `job`,
                  the spec needs no inputs, outputs or steps.
                maxLength: 200000
              origin:
                type: object
                description: Set by the client for a pipeline. Remove it if you edit the pipeline's code.
                properties:
                  file:
                    type: string
                    description: The file that `code` was read from, for tracebacks and `__file__`.
                    maxLength: 4096
                  digest:
                    type: string
                    description: A hash of the pipeline as the client built it. Workers check that they
                      build the same one.
                    minLength: 1
                    maxLength: 253
                  source:
                    type: string
                    description: For a pickled job, a hash of its script, so that resuming can detect
                      changes.
                    minLength: 1
                    maxLength: 253
                  modules:
                    type: array
                    description: The job's own modules, whose values are part of the digest.
                    maxItems: 256
                    items:
                      type: string
                      minLength: 1
                      maxLength: 253
                  folder:
                    type: string
                    description: In a local run, the folder that the pipeline's relative paths start from.
                    maxLength: 4096
              steps:
                type: array
                description: The steps, in the order in which they run. By default there is one, taken
                  from `code`.
                maxItems: 32
                items:
                  type: object
                  x-kubernetes-validations:
                  - message: a step can have only one of aggregate, distinct, sort, top, shuffle, reduce
                    rule: '[has(self.aggregate), has(self.distinct), has(self.sort), has(self.top), has(self.shuffle),
                      has(self.reduce)].filter(isSet, isSet).size() <= 1'
                  - message: 'a step with table operations, such as where or join, can''t have a mapper,
                      a reducer or their settings: give those a step of their own'
                    rule: '!(true in [has(self.join), has(self.where), has(self.select), has(self.aggregate),
                      has(self.distinct), has(self.sort), has(self.top), has(self.shuffle), has(self.reduce)])
                      || !(true in [has(self.mapper), has(self.combiner), has(self.reducer), has(self.partitioner),
                      has(self.groupFields), has(self.repeat), has(self.streaming)] || (has(self.totalOrder)
                      && self.totalOrder))'
                  - message: totalOrder chooses the reducers itself, so it can't have a partitioner
                    rule: '!has(self.partitioner) || !has(self.totalOrder) || !self.totalOrder'
                  - message: 'reducers: 0 is map-only, so the step can''t have a reducer, combiner, partitioner,
                      totalOrder or groupFields'
                    rule: '!has(self.reducers) || self.reducers > 0 || !(has(self.reducer) || has(self.combiner)
                      || has(self.partitioner) || has(self.groupFields) || (has(self.totalOrder) && self.totalOrder))'
                  properties:
                    name:
                      type: string
                      description: The name that later steps, outputs and `redo` use. By default its number,
                        from `"1"`.
                      minLength: 1
                      maxLength: 253
                    inputs:
                      type: array
                      description: The names of the job's inputs and the earlier steps that it reads.
                        By default the first step reads all of the job's inputs, and each other step reads
                        the one before.
                      minItems: 1
                      maxItems: 256
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                    mapper:
                      type: object
                      description: Turns each record into any number of keys and values.
                      x-kubernetes-validations: *id006
                      properties:
                        function:
                          type: string
                          description: A function or class in `code`, or `package.module:name`.
                          minLength: 1
                          maxLength: 253
                        command:
                          type: string
                          description: An executable and its arguments. It reads and writes lines, as
                            in Hadoop Streaming.
                          maxLength: 4096
                        args:
                          type: array
                          description: More arguments for the command, which are passed exactly as they
                            are.
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 4096
                        aggregate:
                          type: string
                          description: 'A built-in aggregate, such as `sum`, or several: `sum(amount)
                            as total, count(*)`. There are also min, max, mean, median, count_distinct
                            and more: see docs/tables.md.'
                          maxLength: 4096
                        by:
                          type: array
                          description: The columns that an aggregate groups by. By default the mapper's
                            key.
                          minItems: 1
                          maxItems: 32
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                    combiner:
                      type: object
                      description: Shrinks map output before the shuffle. It may run any number of times.
                      x-kubernetes-validations: *id006
                      properties:
                        function:
                          type: string
                          description: A function or class in `code`, or `package.module:name`.
                          minLength: 1
                          maxLength: 253
                        command:
                          type: string
                          description: An executable and its arguments. It reads and writes lines, as
                            in Hadoop Streaming.
                          maxLength: 4096
                        args:
                          type: array
                          description: More arguments for the command, which are passed exactly as they
                            are.
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 4096
                        aggregate:
                          type: string
                          description: 'A built-in aggregate, such as `sum`, or several: `sum(amount)
                            as total, count(*)`. There are also min, max, mean, median, count_distinct
                            and more: see docs/tables.md.'
                          maxLength: 4096
                        by:
                          type: array
                          description: The columns that an aggregate groups by. By default the mapper's
                            key.
                          minItems: 1
                          maxItems: 32
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                    reducer:
                      type: object
                      description: Turns each key and its values into any number of records.
                      x-kubernetes-validations: *id006
                      properties:
                        function:
                          type: string
                          description: A function or class in `code`, or `package.module:name`.
                          minLength: 1
                          maxLength: 253
                        command:
                          type: string
                          description: An executable and its arguments. It reads and writes lines, as
                            in Hadoop Streaming.
                          maxLength: 4096
                        args:
                          type: array
                          description: More arguments for the command, which are passed exactly as they
                            are.
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 4096
                        aggregate:
                          type: string
                          description: 'A built-in aggregate, such as `sum`, or several: `sum(amount)
                            as total, count(*)`. There are also min, max, mean, median, count_distinct
                            and more: see docs/tables.md.'
                          maxLength: 4096
                        by:
                          type: array
                          description: The columns that an aggregate groups by. By default the mapper's
                            key.
                          minItems: 1
                          maxItems: 32
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                    reducers:
                      type: integer
                      description: The number of reduce tasks. 0 is map-only. By default it depends on
                        the input's size.
                      minimum: 0
                      maximum: 100000
                    partitioner:
                      type: object
                      description: Chooses each key's reducer. By default keys are hashed.
                      required:
                      - function
                      properties:
                        function:
                          type: string
                          description: A function that takes a key and the number of reducers, and returns
                            a reducer's index.
                          minLength: 1
                          maxLength: 253
                    totalOrder:
                      type: boolean
                      description: Sort by key across all parts.
                    groupFields:
                      type: integer
                      description: 'Secondary sort: keys are tuples, and this many leading fields make
                        a group. The other fields only put the group''s values in order.'
                      minimum: 1
                      maximum: 32
                    repeat:
                      type: object
                      description: Runs the step again on its own output.
                      required:
                      - max
                      properties:
                        whileCounter:
                          type: string
                          description: The step runs again as long as its last run left this counter above
                            zero.
                          minLength: 1
                          maxLength: 253
                        max:
                          type: integer
                          description: The maximum number of runs. If the counter is then still above
                            zero, the job warns.
                          minimum: 1
                          maximum: 1000
                        mustConverge:
                          type: boolean
                          description: The job fails, and publishes nothing, if the counter is still above
                            zero after `max` runs.
                    streaming:
                      type: object
                      description: 'For commands: separators, key fields and the rest of Hadoop Streaming''s
                        settings.'
                      properties:
                        mapper:
                          type: object
                          description: The format of the mapper's input and output lines.
                          properties:
                            inputSeparator:
                              type: string
                              description: 'The separator between key and value in the lines that the
                                command reads. Default: `\t`.'
                              minLength: 1
                              maxLength: 253
                            outputSeparator:
                              type: string
                              description: 'The field separator in the lines that the command writes.
                                Default: `\t`.'
                              minLength: 1
                              maxLength: 253
                            keyFields:
                              type: integer
                              description: 'How many of those fields are the key. The rest of the line
                                is the value. Default: `1`.'
                              minimum: 1
                              maximum: 10000
                        reducer:
                          type: object
                          description: The format of the reducer's and the combiner's input and output
                            lines.
                          properties:
                            inputSeparator:
                              type: string
                              description: 'The separator between key and value in the lines that the
                                command reads. Default: `\t`.'
                              minLength: 1
                              maxLength: 253
                            outputSeparator:
                              type: string
                              description: 'The field separator in the lines that the command writes.
                                Default: `\t`.'
                              minLength: 1
                              maxLength: 253
                            keyFields:
                              type: integer
                              description: 'How many of those fields are the key. The rest of the line
                                is the value. Default: `1`.'
                              minimum: 1
                              maximum: 10000
                        bareKeys:
                          type: boolean
                          description: Leave a line with no value unchanged. By default a separator is
                            appended, as in Hadoop.
                        keySeparator:
                          type: string
                          description: 'The separator between the fields of a key, for `partitionBy` and
                            `sortBy`. Default: `\t`.'
                          minLength: 1
                          maxLength: 253
                        partitionBy:
                          type: string
                          description: Options of Hadoop's KeyFieldBasedPartitioner, such as `-k1,1`.
                          maxLength: 1024
                        sortBy:
                          type: string
                          description: Options of Hadoop's KeyFieldBasedComparator, such as `-k1,1 -k2,2nr`.
                          maxLength: 1024
                        inputKey:
                          type: string
                          description: 'Gives each line of text a key: its byte offset, or what precedes
                            `inputKeySeparator`.'
                          enum:
                          - offset
                          - prefix
                        inputKeySeparator:
                          type: string
                          description: 'The separator that ends the key, for `inputKey: prefix`. Default:
                            `\t`.'
                          minLength: 1
                          maxLength: 253
                        valuesOnly:
                          type: boolean
                          description: Send the mapper only the values of its input, without the keys.
                        minSplitSize:
                          description: A file up to this size goes to one mapper whole. So does any file
                            that Hadoop wouldn't cut, unless the job sets `splitSize`.
                          pattern: ^([0-9]*[1-9][0-9]*(?:\.[0-9]+)?|0*\.[0-9]*[1-9][0-9]*)([mkMGTP]|[KMGTP]i)?$
                          minimum: 1
                          maxLength: 32
                          x-kubernetes-int-or-string: true
                        scaleReducers:
                          type: boolean
                          description: If `reducers` isn't set, choose their number from the input's size.
                            By default it is one.
                        ignoreExitCode:
                          type: boolean
                          description: A command may exit with any code, as `grep` does when it finds
                            nothing.
                        mapperMayStop:
                          type: boolean
                          description: The mapper may exit before it has read its input.
                        reporterPrefix:
                          type: string
                          description: 'The prefix of the lines on stderr that report counters and status.
                            Default: `reporter:`.'
                          minLength: 1
                          maxLength: 253
                        env:
                          type: object
                          description: Environment variables for the commands.
                          maxProperties: 1024
                          additionalProperties:
                            type: string
                            maxLength: 65536
                    join:
                      type: object
                      description: Joins the step's two `inputs`, left and right. Without it, a step with
                        table operations reads the union of its inputs, with columns matched by name.
                      required:
                      - keys
                      x-kubernetes-validations:
                      - message: rightKeys needs as many names as keys
                        rule: '!has(self.rightKeys) || size(self.rightKeys) == size(self.keys)'
                      properties:
                        keys:
                          type: array
                          description: The columns to join on. A null matches nothing.
                          minItems: 1
                          maxItems: 64
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                        rightKeys:
                          type: array
                          description: The right input's key columns, if their names differ.
                          minItems: 1
                          maxItems: 64
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                        how:
                          type: string
                          description: 'The join type. `semi` keeps the left rows that have a match, and
                            `anti` those that don''t. Default: `inner`.'
                          enum:
                          - inner
                          - left
                          - right
                          - full
                          - semi
                          - anti
                        suffix:
                          type: string
                          description: Appended to the name of a right column if the left input has a
                            column of that name.
                          minLength: 1
                          maxLength: 253
                    where:
                      type: string
                      description: A SQL filter. It is applied after the join, and before the step's other
                        operations.
                      maxLength: 4096
                    select:
                      type: array
                      description: 'The columns to keep: a name, `*`, or SQL with a name, such as `price
                        * quantity as total`.'
                      minItems: 1
                      maxItems: 1024
                      items:
                        type: string
                        maxLength: 4096
                    aggregate:
                      type: object
                      description: Groups the rows, and produces one row for each group.
                      properties:
                        measures:
                          type: array
                          description: The aggregates to compute, such as `sum(price * quantity) as total`.
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 4096
                        by:
                          type: array
                          description: The columns to group by. With none, the result is one row.
                          maxItems: 64
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                    distinct:
                      type: object
                      description: Removes duplicate rows.
                      properties:
                        by:
                          type: array
                          description: One row is kept for each value of these columns. By default whole
                            rows are compared.
                          maxItems: 64
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                    sort:
                      type: string
                      description: 'Sorts across all parts. The order is as in SQL: `revenue desc, day`.'
                      maxLength: 4096
                    top:
                      type: object
                      description: Keeps the top N rows, overall or for each group.
                      required:
                      - count
                      - orderBy
                      properties:
                        count:
                          type: integer
                          description: How many rows to keep.
                          minimum: 1
                        orderBy:
                          type: string
                          description: 'The sort order, as in SQL: `revenue desc, day`.'
                          maxLength: 4096
                        by:
                          type: array
                          description: Keep that many rows for each value of these columns.
                          maxItems: 64
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                    shuffle:
                      type: object
                      description: Spreads the rows evenly over the parts, in a reproducible random order.
                      properties:
                        seed:
                          type: integer
                          description: The seed of the random order.
                    reduce:
                      type: object
                      description: Calls a function on the rows of each key.
                      required:
                      - function
                      - by
                      properties:
                        function:
                          type: string
                          description: A function that takes a key and its rows, and yields rows. The
                            key is a tuple if `by` has several columns.
                          minLength: 1
                          maxLength: 253
                        by:
                          type: array
                          description: The columns to group by.
                          minItems: 1
                          maxItems: 64
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                        orderBy:
                          type: string
                          description: The order of each key's rows, as in SQL.
                          maxLength: 4096
                        types:
                          type: object
                          description: The types of the columns that the function yields, as in an input's
                            `types`.
                          maxProperties: 1024
                          additionalProperties:
                            type: string
                            maxLength: 4096
              params:
                type: object
                description: Values that the code reads from `podreduce.params`.
                x-kubernetes-preserve-unknown-fields: true
              files:
                type: array
                description: Code and side files, fetched once per pod into the tasks' working folder.
                maxItems: 256
                items:
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of path, configMap, text, base64
                    rule: '[has(self.path), has(self.configMap), has(self.text), has(self.base64)].exists_one(isSet,
                      isSet)'
                  - message: an inline file needs a name
                    rule: has(self.name) || has(self.path) || has(self.configMap)
                  properties:
                    path:
                      type: string
                      description: A file or folder in storage.
                      minLength: 1
                      maxLength: 4096
                    configMap:
                      type: string
                      description: A ConfigMap, whose keys become files.
                      minLength: 1
                      maxLength: 253
                    text:
                      type: string
                      description: A small file's content.
                      maxLength: 200000
                    base64:
                      type: string
                      description: A small binary file's content, in base64.
                      maxLength: 200000
                    name:
                      type: string
                      description: Its name in the working folder, by default the last part of `path`.
                        For a ConfigMap, the folder for its keys, by default the working folder itself.
                      minLength: 1
                      maxLength: 253
                    unpack:
                      type: boolean
                      description: Extract this zip, jar or tar archive into a folder, and add that to
                        the Python path.
              requirements:
                type: object
                description: Python packages, installed once per pod.
                required:
                - packages
                properties:
                  packages:
                    type: array
                    description: Requirements, as pip takes them, such as `nltk==3.9`, or wheels among
                      `files`.
                    minItems: 1
                    maxItems: 128
                    items:
                      type: string
                      minLength: 1
                      maxLength: 4096
                  index:
                    type: string
                    description: The URL of the package index. By default the installer's own setting.
                    maxLength: 4096
                  wheels:
                    type: string
                    description: A folder of wheels, among `files` or in the image. Without `index`, only
                      it is used.
                    maxLength: 4096
              resumable:
                type: boolean
                description: Keep finished work if the job fails or is deleted, and resume from it on
                  the next run.
              redo:
                type: array
                description: When resuming, run these steps again, along with all steps that depend on
                  them.
                maxItems: 256
                items:
                  type: string
                  minLength: 1
                  maxLength: 253
              keepFinished:
                type: boolean
                description: When resuming, reuse finished steps that aren't in `redo`, even if the code
                  has changed.
              splitSize:
                description: Input bytes for each map task. By default splits follow the blocks, and fill
                  the slots.
                pattern: ^([0-9]*[1-9][0-9]*(?:\.[0-9]+)?|0*\.[0-9]*[1-9][0-9]*)([mkMGTP]|[KMGTP]i)?$
                minimum: 1
                maxLength: 32
                x-kubernetes-int-or-string: true
              maxRecordSize:
                description: 'The maximum size of one record. A larger one fails the job. Default: `67108864`.'
                pattern: ^([0-9]*[1-9][0-9]*(?:\.[0-9]+)?|0*\.[0-9]*[1-9][0-9]*)([mkMGTP]|[KMGTP]i)?$
                minimum: 1
                maxLength: 32
                x-kubernetes-int-or-string: true
              maxBadRecords:
                type: integer
                description: How many records may be skipped because they can't be decoded, or a per-record
                  mapper raises an exception. They are listed in the output's `_bad_records` folder.
                minimum: 0
              maxAttempts:
                type: integer
                description: 'The job fails when one task has failed this many times. Lost workers don''t
                  count. Default: `4`.'
                minimum: 1
                maximum: 100
              maxLostWorkers:
                type: integer
                description: 'How many new workers may crash or stop responding while the job makes no
                  progress. Evictions and preemptions don''t count. Default: `20`.'
                minimum: 0
              taskTimeoutSeconds:
                type: integer
                description: 'An attempt that makes no progress for this long fails. 0 turns the timeout
                  off. Default: `600`.'
                minimum: 0
              localityWaitSeconds:
                type: integer
                description: 'How long a split waits for a worker on its own node, and then again for
                  one in its rack. Default: `3`.'
                minimum: 0
                maximum: 3600
              speculation:
                type: boolean
                description: 'Start a speculative attempt of a slow task. Turn it off for code with side
                  effects. Default: `true`.'
              priority:
                type: integer
                description: Within a namespace, jobs with a higher priority get workers first. It can
                  be changed.
                minimum: -1000
                maximum: 1000
              suspend:
                type: boolean
                description: 'Pauses the job: removes its pods, and keeps its finished steps. A commit
                  is not paused.'
              activeDeadlineSeconds:
                type: integer
                description: The job fails this long after it was started or resumed.
                minimum: 1
              startDeadlineSeconds:
                type: integer
                description: 'The job fails when its pods can''t start for this long. Waiting for quota
                  doesn''t count. The job waits at least 6 hours for a node that is being added, or that
                  replaces a lost one. Default: `300`.'
                minimum: 1
              ttlSecondsAfterFinished:
                type: integer
                description: The job object is deleted this long after it ends. The output stays.
                minimum: 0
              profile:
                type: string
                description: Turns on profiling. Each attempt writes to this folder, for `podreduce profile`
                  to read.
                minLength: 1
                maxLength: 4096
              workers:
                type: object
                description: The worker pods.
                properties:
                  max:
                    type: integer
                    description: 'The maximum number of pods. It can be changed while the job runs. Default:
                      `10`.'
                    minimum: 1
                    maximum: 10000
                  slots:
                    type: integer
                    description: How many tasks each pod runs at once. By default one for each GPU, or
                      else for each CPU, as far as memory allows. The slots share the pod's GPUs and CPUs
                      evenly.
                    minimum: 1
                    maximum: 256
                  slotMemory:
                    description: Each slot's memory budget. By default an even share of the pod's memory.
                    pattern: ^([0-9]*[1-9][0-9]*(?:\.[0-9]+)?|0*\.[0-9]*[1-9][0-9]*)([mkMGTP]|[KMGTP]i)?$
                    minimum: 1
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                  resources:
                    type: object
                    description: The container's resources, replacing the chart's defaults.
                    properties:
                      requests:
                        type: object
                        description: As on a container.
                        maxProperties: 16
                        additionalProperties:
                          pattern: ^([0-9]*[1-9][0-9]*(?:\.[0-9]+)?|0*\.[0-9]*[1-9][0-9]*)([mkMGTP]|[KMGTP]i)?$
                          minimum: 1
                          maxLength: 32
                          x-kubernetes-int-or-string: true
                      limits:
                        type: object
                        description: As on a container.
                        maxProperties: 16
                        additionalProperties:
                          pattern: ^([0-9]*[1-9][0-9]*(?:\.[0-9]+)?|0*\.[0-9]*[1-9][0-9]*)([mkMGTP]|[KMGTP]i)?$
                          minimum: 1
                          maxLength: 32
                          x-kubernetes-int-or-string: true
                  image:
                    type: string
                    description: An image with podreduce installed. By default the operator's own.
                    maxLength: 4096
                  imagePullSecrets:
                    type: array
                    description: As on a pod.
                    maxItems: 16
                    items:
                      type: object
                      required:
                      - name
                      properties:
                        name:
                          type: string
                          description: The Secret's name.
                          minLength: 1
                          maxLength: 253
                  scratch:
                    type: object
                    description: The volume for spills and map outputs. It is deleted with the pod.
                    properties:
                      storageClassName:
                        type: string
                        description: Gives each pod a claim from this class, in place of an emptyDir.
                        minLength: 1
                        maxLength: 253
                      size:
                        description: The claim's size (10Gi unless set), or the emptyDir's limit.
                        pattern: ^([0-9]*[1-9][0-9]*(?:\.[0-9]+)?|0*\.[0-9]*[1-9][0-9]*)([mkMGTP]|[KMGTP]i)?$
                        minimum: 1
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                  volumes:
                    type: array
                    description: Claims, ConfigMaps and Secrets to mount.
                    maxItems: 32
                    items:
                      type: object
                      required:
                      - mountPath
                      x-kubernetes-validations:
                      - message: set exactly one of claimName, configMap, secret
                        rule: '[has(self.claimName), has(self.configMap), has(self.secret)].exists_one(isSet,
                          isSet)'
                      properties:
                        mountPath:
                          type: string
                          description: Where it appears in the pod.
                          pattern: ^/[^:]+$
                          maxLength: 1024
                        claimName:
                          type: string
                          description: A PersistentVolumeClaim. Every worker must be able to mount it.
                          minLength: 1
                          maxLength: 253
                        configMap:
                          type: string
                          description: A ConfigMap.
                          minLength: 1
                          maxLength: 253
                        secret:
                          type: string
                          description: A Secret.
                          minLength: 1
                          maxLength: 253
                        subPath:
                          type: string
                          description: A path inside the volume to mount, in place of its root.
                          maxLength: 4096
                        readOnly:
                          type: boolean
                          description: Mount it read-only.
                  env:
                    type: array
                    description: Environment variables for the job's code.
                    maxItems: 128
                    items:
                      type: object
                      required:
                      - name
                      x-kubernetes-validations:
                      - message: set exactly one of value, valueFrom
                        rule: '[has(self.value), has(self.valueFrom)].exists_one(isSet, isSet)'
                      - message: names that start with PODREDUCE_ are reserved
                        rule: '!self.name.startsWith(''PODREDUCE_'')'
                      properties:
                        name:
                          type: string
                          description: The variable's name.
                          minLength: 1
                          maxLength: 253
                        value:
                          type: string
                          description: Its value, taken literally.
                          maxLength: 4096
                        valueFrom:
                          type: object
                          description: Where its value comes from. A local run takes it from its own environment.
                          x-kubernetes-validations:
                          - message: set exactly one of secretKeyRef, configMapKeyRef
                            rule: '[has(self.secretKeyRef), has(self.configMapKeyRef)].exists_one(isSet,
                              isSet)'
                          properties:
                            secretKeyRef:
                              type: object
                              description: A key of a Secret.
                              required: &id007
                              - name
                              - key
                              properties:
                                name:
                                  type: string
                                  description: The object's name.
                                  minLength: 1
                                  maxLength: 253
                                key:
                                  type: string
                                  description: The key in it.
                                  minLength: 1
                                  maxLength: 253
                            configMapKeyRef:
                              type: object
                              description: A key of a ConfigMap.
                              required: *id007
                              properties:
                                name:
                                  type: string
                                  description: The object's name.
                                  minLength: 1
                                  maxLength: 253
                                key:
                                  type: string
                                  description: The key in it.
                                  minLength: 1
                                  maxLength: 253
                  labels:
                    type: object
                    description: Labels for the pods.
                    maxProperties: 64
                    additionalProperties:
                      type: string
                      maxLength: 4096
                  annotations:
                    type: object
                    description: Annotations for the pods.
                    maxProperties: 64
                    additionalProperties:
                      type: string
                      maxLength: 4096
                  nodeSelector:
                    type: object
                    description: As on a pod.
                    maxProperties: 64
                    additionalProperties:
                      type: string
                      maxLength: 4096
                  tolerations:
                    type: array
                    description: As on a pod.
                    maxItems: 32
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                          description: The taint's key.
                          minLength: 1
                          maxLength: 253
                        operator:
                          type: string
                          description: How the value is compared.
                          enum:
                          - Equal
                          - Exists
                        value:
                          type: string
                          description: The taint's value.
                          maxLength: 4096
                        effect:
                          type: string
                          description: The taint's effect.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                        tolerationSeconds:
                          type: integer
                          description: How long a NoExecute taint is tolerated.
                  serviceAccountName:
                    type: string
                    description: One of the service accounts that the administrator allows for workers.
                    minLength: 1
                    maxLength: 253
                  template:
                    type: object
                    description: A pod template, for affinity, spread, a priority or runtime class, host
                      aliases, init containers, sidecars and more volumes. A field that isn't allowed
                      fails the job.
                    x-kubernetes-preserve-unknown-fields: true
              hdfs:
                type: object
                description: How to reach HDFS.
                properties:
                  user:
                    type: string
                    description: The HDFS user. By default `HADOOP_USER_NAME`, then the login name (`podreduce`
                      in a pod). With Kerberos it is the principal, by default the keytab's first.
                    minLength: 1
                    maxLength: 253
                  configMap:
                    type: string
                    description: A ConfigMap with `core-site.xml`, `hdfs-site.xml` and, for TLS under
                      a private authority, `ca.crt`. Local runs use the folder `HADOOP_CONF_DIR`.
                    minLength: 1
                    maxLength: 253
                  kerberosSecret:
                    type: string
                    description: A Secret with `keytab` and `krb5.conf`. Local runs use `KRB5_CLIENT_KTNAME`,
                      or the ticket from `kinit`.
                    minLength: 1
                    maxLength: 253
              s3:
                type: object
                description: How to reach S3.
                properties:
                  secret:
                    type: string
                    description: A Secret whose keys become environment variables, such as `AWS_ACCESS_KEY_ID`.
                    minLength: 1
                    maxLength: 253
                  endpoint:
                    type: string
                    description: The address of an S3-compatible store, such as `http://minio:9000`. By
                      default `AWS_ENDPOINT_URL`, then Amazon S3.
                    pattern: ^https?://[^/@ ]+/?$
                    maxLength: 1024
                  region:
                    type: string
                    description: The bucket's region. By default `AWS_REGION`, then `us-east-1`.
                    minLength: 1
                    maxLength: 253
            description: What to run, on what data.
          status:
            type: object
            properties:
              phase:
                type: string
                description: 'The job''s phase. Default: `Pending`.'
                enum:
                - Pending
                - Running
                - Suspended
                - Succeeded
                - Failed
              message:
                type: string
                description: What the job is doing, or what it is waiting for.
              conditions:
                type: array
                description: '`Complete`, `Failed` and `Suspended`, as on a batch Job.'
                items:
                  type: object
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  properties:
                    type:
                      type: string
                      description: As on a batch Job.
                      enum:
                      - Complete
                      - Failed
                      - Suspended
                    status:
                      type: string
                      description: Whether the condition is true.
                      enum:
                      - 'True'
                      - 'False'
                    reason:
                      type: string
                      description: The cause, in one word.
                    message:
                      type: string
                      description: The cause, in full.
                    lastTransitionTime:
                      type: string
                      description: When the condition last changed.
              startTime:
                type: string
                description: When the job was started or last resumed.
              completionTime:
                type: string
                description: When it succeeded or failed.
              suspendedSeconds:
                type: number
                description: How long it was suspended in all, until it was last resumed.
              outputs:
                type: array
                description: The paths that it writes, once it is planned. The first also gets the bad
                  records.
                items:
                  type: string
              step:
                type: integer
                description: The step that is running, counted from 1.
              steps:
                type: array
                description: The job's steps in the order in which they run, once it is planned.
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
                    state:
                      type: string
                      description: '`Kept` means that an earlier run of the job had finished it. Default:
                        `Waiting`.'
                      enum:
                      - Waiting
                      - Running
                      - Succeeded
                      - Kept
                      - Failed
                    strategy:
                      type: string
                      description: The strategy chosen from the data's size, such as a broadcast join.
                    startedAt:
                      type: number
                      description: When it was first planned, in seconds since the epoch.
                    endedAt:
                      type: number
                      description: When its latest run ended.
                    runs:
                      type: integer
                      description: More than 1 only for a step that repeats.
                    maps:
                      type: integer
                      description: Its map tasks, over all runs.
                    reduces:
                      type: integer
                      description: Its reduce tasks.
                    stats:
                      type: object
                      description: Its share of the job's `stats`.
                      additionalProperties:
                        type: integer
                    counters:
                      type: object
                      description: Its share of the job's `counters`, up to a limit over all steps.
                      additionalProperties:
                        type: integer
                    suspendedSeconds:
                      type: number
                      description: How long the job was suspended during this step.
                    badRecord:
                      type: string
                      description: The error and the position of one bad record that it skipped.
                    progress:
                      type: number
                      description: How much of its current run is done, from 0 to 1.
                    hotKey:
                      type: object
                      description: The hot key that took the longest to reduce.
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
              maps:
                type: object
                description: Map tasks.
                properties:
                  total:
                    type: integer
                    description: Tasks planned so far, over all steps.
                  succeeded:
                    type: integer
                    description: Tasks with an accepted attempt.
                  running:
                    type: integer
                    description: Tasks with an attempt under way.
                  progress:
                    type: number
                    description: '`succeeded`, plus the completed fraction of each running task.'
                  summary:
                    type: string
                    description: '`succeeded/total`.'
              reduces:
                type: object
                description: Reduce tasks.
                properties:
                  total:
                    type: integer
                    description: Tasks planned so far, over all steps.
                  succeeded:
                    type: integer
                    description: Tasks with an accepted attempt.
                  running:
                    type: integer
                    description: Tasks with an attempt under way.
                  progress:
                    type: number
                    description: '`succeeded`, plus the completed fraction of each running task.'
                  summary:
                    type: string
                    description: '`succeeded/total`.'
              failedAttempts:
                type: integer
                description: Attempts that failed. Those lost with a worker don't count.
              evictions:
                type: integer
                description: Workers that the cluster evicted, preempted or deleted.
              redoneAttempts:
                type: integer
                description: Running or finished attempts that were repeated because their worker was
                  lost.
              workers:
                type: object
                description: The job's pods.
                properties:
                  ready:
                    type: integer
                    description: Workers that are reporting.
                  starting:
                    type: integer
                    description: Workers that have not reported yet.
                  wanted:
                    type: integer
                    description: Workers that the job could use.
                  slots:
                    type: integer
                    description: Slots of the ready workers.
                  busySlots:
                    type: integer
                    description: Slots that are running an attempt.
              usage:
                type: object
                description: The CPU and memory that they reserved and used.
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
              suggestion:
                type: string
                description: A suggested pod size, if the job's requests are far from what it uses.
              locality:
                type: object
                description: How close the map tasks ran to their HDFS blocks.
                properties:
                  nodeLocal:
                    type: integer
                    description: Map tasks that ran on a node that holds their split.
                  rackLocal:
                    type: integer
                    description: Map tasks that ran in the rack of such a node.
                  offRack:
                    type: integer
                    description: Other map tasks that read from HDFS.
                  localBytes:
                    type: integer
                    description: Bytes read from a datanode that was on the worker's node and held the
                      block.
                  remoteBytes:
                    type: integer
                    description: Other bytes read from HDFS.
                  summary:
                    type: string
                    description: The percentage of the bytes that were local.
              stats:
                type: object
                description: Records and bytes read, shuffled and written, by accepted attempts.
                additionalProperties:
                  type: integer
              counters:
                type: object
                description: The job's own counters, over accepted attempts.
                additionalProperties:
                  type: integer
              warnings:
                type: array
                description: Reasons to doubt the result, such as a repeated step that did not converge.
                items:
                  type: string
              failure:
                type: object
                description: Why the job failed.
                required:
                - reason
                - message
                properties:
                  reason:
                    type: string
                    description: The cause, in one word.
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
                  message:
                    type: string
                    description: The cause, in full. For the job's own code, its traceback and the record.
                  log:
                    type: string
                    description: The failed attempt's last log lines.
                  attempt:
                    type: string
                    description: That attempt, as `ROUND-KIND-TASK-NUMBER`.
                  task:
                    type: object
                    description: What `podreduce rerun` needs, if that was a map or reduce task.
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
              history:
                type: string
                description: 'A bounded sample of the attempts, for the web pages: JSON, compressed, in
                  base64.'
              checkpoint:
                type: string
                description: The state that the operator needs to continue after a restart. Internal.
              revision:
                type: integer
                description: Grows with every write, so that a superseded operator can't overwrite it.
                  Internal.
            description: The job's progress and result.
            default:
              phase: Pending
              revision: 0
