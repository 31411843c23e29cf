# What `cmake --install` puts in place, as the components `programs` and `library`.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(programs hasrun hasrund hasrun-s3)
# They go on finding libraries that lie outside the system's places, as conda's do.
set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${programs} COMPONENT programs)

set(layers hasrun_client hasrun_common hasrun_proto)
# The project's root and the generated code are no part of the installed interface.
foreach(layer ${layers})
  foreach(property INTERFACE_INCLUDE_DIRECTORIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES)
    get_property(directories TARGET ${layer} PROPERTY ${property})
    list(TRANSFORM directories REPLACE ".+" "$<BUILD_INTERFACE:\\0>")
    set_property(TARGET ${layer} PROPERTY ${property} ${directories})
  endforeach()
endforeach()
set_target_properties(hasrun_client PROPERTIES EXPORT_NAME hasrun)
target_compile_features(hasrun_client INTERFACE cxx_std_20)
install(TARGETS ${layers} EXPORT hasrunTargets COMPONENT library
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY client/include/ common/include/ TYPE INCLUDE COMPONENT library)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/hasrun)
write_basic_package_version_file(hasrunConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT hasrunTargets NAMESPACE hasrun:: DESTINATION ${package} COMPONENT library)
install(FILES cmake/hasrunConfig.cmake cmake/client_libraries.cmake cmake/FindLMDB.cmake
              ${PROJECT_BINARY_DIR}/hasrunConfigVersion.cmake
        DESTINATION ${package} COMPONENT library)
