file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
set(generated_root ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated_root})

list(TRANSFORM protos REPLACE "\\.proto$" "" OUTPUT_VARIABLE stems)
list(TRANSFORM stems PREPEND ${generated_root}/)
set(generated)
foreach(suffix .pb.h .pb.cc .grpc.pb.h .grpc.pb.cc)
  list(TRANSFORM stems APPEND ${suffix} OUTPUT_VARIABLE files)
  list(APPEND generated ${files})
endforeach()

add_custom_command(
  OUTPUT ${generated}
  COMMAND protobuf::protoc --proto_path=. --cpp_out=${generated_root}
          --grpc_out=${generated_root}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${protos}
  DEPENDS ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

hasrun_layer(hasrun_proto . hasrun_common gRPC::grpc++ protobuf::libprotobuf)
target_sources(hasrun_proto PRIVATE ${generated})
target_include_directories(hasrun_proto SYSTEM PUBLIC ${generated_root})
