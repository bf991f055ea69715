plait_layer(broker/core USES config broker/store)
plait_unity_groups(plait_broker_core *.cpp durable/*.cpp restart/*.cpp queues/*.cpp)
