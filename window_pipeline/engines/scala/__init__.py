"""Users' Scala on Spark.

`compiler.py` makes a jar of it, with the two Scala files here: `Traits.scala` is what users'
classes extend, and `Bridge.scala` is what `calls.py` calls in Spark's driver.
"""
