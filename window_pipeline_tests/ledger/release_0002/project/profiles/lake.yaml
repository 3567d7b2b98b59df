id: lake

dataObjects:
  arrivals: {type: CSV, path: data/arrivals, schema: "id int, city string"}
  visits: {type: DELTA, path: data/visits, saveMode: APPEND, table: {name: visits}}
  homes: {type: DELTA, path: data/homes, table: {name: homes, primaryKey: [id]}}

actions:
  load:
    type: COPY
    inputId: arrivals
    outputId: visits
    executionMode: {type: DataObjectStateIncrementalMode}
  follow:
    type: HISTORIZE
    inputId: arrivals
    outputId: homes
    executionMode: {type: DataObjectStateIncrementalMode}
