plait_layer(broker/node USES broker/offload broker/edge EXPORTS node.hpp inline_tasks.hpp
            PRIVATE PkgConfig::prometheus)
plait_unity_groups(plait_broker_node *.cpp admin/*.cpp)
target_compile_definitions(plait_broker_node PRIVATE PLAIT_VERSION="${PROJECT_VERSION}")
